"""custody's terminal environment and plugin, driven by the real Hermes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import types
import unittest
import uuid
from pathlib import Path
from unittest import mock

# Hermes reads these as it is imported. With its scanner on, it would download one.
HOME = tempfile.TemporaryDirectory()
os.environ.update(HERMES_HOME=HOME.name, TIRITH_ENABLED="false", TERMINAL_ENV="custody")

import custody  # noqa: E402
from custody.hermes import CustodyEnvironment  # noqa: E402
from hermes_cli import plugins  # noqa: E402
from support import Living, docker, until, written_receipt  # noqa: E402
from tools import file_tools, interrupt, terminal_tool  # noqa: E402

DEADLINE_SECONDS = 120
DAEMON = "(setsid env -i sleep 600 >/dev/null 2>&1 & echo $! >pid.new; mv pid.new pid)"


def daemon():
    until(Path("pid").exists)
    found = Living(int(Path("pid").read_text()))
    Path("pid").unlink()
    return found


def containers(run):
    return [name for name in docker("ps", "--all", "--format", "{{.Names}}") if run in name]


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = os.path.realpath(self.enterContext(tempfile.TemporaryDirectory()))
        os.chdir(self.folder)
        self.addCleanup(os.chdir, "/")
        own = {"CUSTODY_STATE_DIR": f"{self.folder}/state", "HOME": self.folder}
        self.enterContext(mock.patch.dict(os.environ, own))
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the test took too long"))
        signal.alarm(DEADLINE_SECONDS)
        self.addCleanup(signal.alarm, 0)

    def held(self, environment):
        self.addCleanup(environment.cleanup)
        return environment

    def assert_gives(self, result, output, status=0):
        self.assertEqual((result["output"], result["returncode"]), (output, status))

    def plain_image(self):
        made = subprocess.run(["test-image"], stdout=subprocess.PIPE, text=True)
        if made.returncode != 0:
            give_up = self.fail if os.environ.get("CI") == "true" else self.skipTest
            give_up("needs a Docker engine and busybox-static")
        return made.stdout.strip()

    def bash_image(self):
        self.plain_image()
        programs = ["/bin/bash", "/usr/bin/nohup"]
        libraries = subprocess.check_output(["ldd", *programs], text=True)
        busybox = shutil.which("busybox")
        with tarfile.open("image.tar", "w", dereference=True) as image:
            for path in {*programs, *re.findall(r"(/\S+) \(", libraries)}:
                image.add(path)
            image.add(busybox, "bin/busybox")
            for name in subprocess.check_output([busybox, "--list"], text=True).split():
                link = tarfile.TarInfo(f"bin/{name}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                if name not in ("bash", "busybox"):
                    image.addfile(link)
        name = f"custody-test-hermes:{uuid.uuid4().hex}"
        docker("import", "image.tar", name)
        self.addCleanup(docker, "rmi", name)
        return name


class Environment(Case):
    def test_commands_keep_state_and_get_none_of_hermes_keys(self):
        os.environ["OPENAI_API_KEY"] = "not-for-commands"
        terminal = self.held(CustodyEnvironment("local", env={"GIVEN": "yes"}))
        self.assert_gives(terminal.execute("mkdir sub; cd sub; export KEPT=é"), "")
        said = terminal.execute('echo "$PWD $KEPT $GIVEN$OPENAI_API_KEY"; echo no >&2; (exit 3)')
        self.assert_gives(said, f"{self.folder}/sub é yes\nno\n", 3)
        large = "0123456é\r\n" * 200_000
        self.assertTrue(terminal.execute("cat", stdin_data=large)["output"] == large)
        self.assert_gives(terminal.execute("true", stdin_data=large), "")
        self.assert_gives(terminal.execute("cat"), "")

    def test_a_timeout_or_an_interrupt_ends_all_of_one_command_and_no_more(self):
        terminal = self.held(CustodyEnvironment("local"))
        self.assert_gives(terminal.execute(DAEMON), "")
        earlier, seen, waiter = daemon(), [], threading.get_ident()

        def interrupt_once_it_runs():
            seen.append(daemon())
            interrupt.set_interrupt(True, waiter)

        threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
        said = terminal.execute(f"trap '' TERM; echo partial; {DAEMON}; sleep 600")
        interrupt.set_interrupt(False)
        self.assert_gives(said, "partial\n\n[Command interrupted]", 130)
        self.assertTrue(seen[0].is_gone())
        self.assertEqual(terminal.execute("sleep 600", timeout=1)["returncode"], 124)
        self.assert_gives(terminal.execute("echo usable"), "usable\n")
        self.assertFalse(earlier.is_gone())
        terminal.cleanup()
        self.assertTrue(earlier.is_gone())
        self.assertTrue(terminal.sandbox.receipt["release"]["verified"])
        self.assertFalse(Path(terminal.get_temp_dir()).exists())

    def test_an_unverified_cleanup_raises(self):
        terminal = CustodyEnvironment("local", cleanup="false")
        self.assertRaises(custody.UnverifiedError, terminal.cleanup)

    def test_an_image_without_bash_is_refused_and_removed(self):
        with self.assertRaisesRegex(custody.Error, "Hermes needs bash"):
            CustodyEnvironment("docker", image=self.plain_image(), receipt="receipt")
        self.assertTrue(written_receipt()["release"]["verified"])

    def test_hermes_tools_work_in_a_container_until_it_is_lost(self):
        terminal = self.held(CustodyEnvironment("docker", image=self.bash_image()))
        os.environ["TERMINAL_CWD"] = terminal.cwd
        self.enterContext(mock.patch.dict(terminal_tool._active_environments, default=terminal))
        file_tools.write_file_tool("/workspace/note", "one\n")
        file_tools.patch_tool(path="/workspace/note", old_string="one", new_string="two")
        self.assertIn("two", file_tools.read_file_tool("/workspace/note"))
        said = json.loads(terminal_tool.terminal_tool("cat note"))
        self.assertEqual((said["output"], said["exit_code"]), ("two", 0))
        said = json.loads(terminal_tool.terminal_tool("echo later >late", background=True))
        self.assertTrue(said["pid"])
        until(lambda: terminal.execute("cat late")["output"] == "later\n")

        self.assertTrue(terminal_tool.is_persistent_env("default"))
        docker("kill", terminal.sandbox.handshake["sandbox"])
        self.assertRaises(custody.SandboxLostError, terminal.execute, "true")
        until(lambda: not terminal_tool.is_persistent_env("default"))
        terminal_tool.cleanup_vm("default")
        self.assertEqual(containers(terminal.sandbox.id), [])

    def test_killing_hermes_leaves_nothing(self):
        script = f"""
import sys
from custody.hermes import CustodyEnvironment
container = CustodyEnvironment("docker", image=sys.argv[1], receipt="receipt")
local = CustodyEnvironment("local", receipt="local")
print(container.sandbox.id, flush=True)
local.execute("{DAEMON}; sleep 600")
"""
        argv = [sys.executable, "-c", script, self.bash_image()]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as hermes:
            try:
                run = hermes.stdout.readline().strip()
                self.assertEqual(len(containers(run)), 1)
                started = daemon()
            finally:
                hermes.kill()
        for name in ("receipt", "local"):
            self.assertTrue(written_receipt(name)["release"]["verified"])
        self.assertTrue(started.is_gone())
        self.assertEqual(containers(run), [])


class Plugin(Case):
    def load(self):
        """Has Hermes' own loader find the entry point and call it."""
        self.addCleanup(sys.modules.pop, "custody.hermes_plugin", None)
        manager = plugins.PluginManager()
        (manifest,) = (found for found in manager._scan_entry_points() if found.name == "custody")
        manager._load_plugin(manifest)
        return manager._plugins["custody"]

    def provider(self):
        """No Hermes on PyPI has the base class or the method, so these two are stand-ins."""
        module = types.ModuleType("agent.terminal_env_provider")
        module.TerminalEnvironmentProvider = object
        sys.modules[module.__name__] = module
        self.addCleanup(sys.modules.pop, module.__name__)
        method = "register_terminal_environment_provider"
        with mock.patch.object(plugins.PluginContext, method, create=True) as register:
            self.assertIsNone(self.load().error)
        return register.call_args.args[0]

    def test_a_hermes_without_providers_is_told_what_to_do(self):
        with self.assertLogs(plugins.logger):
            self.assertIn("upgrade it", self.load().error)

    def test_variables_choose_the_backend_and_its_options(self):
        provider = self.provider()
        os.environ.update(TERMINAL_CUSTODY_BACKEND="local", TERMINAL_CUSTODY_OPTIONS="[]")
        arguments = {"cwd": provider.default_cwd, "timeout": 60, "image": "", "novel": 1}
        with self.assertRaisesRegex(ValueError, "TERMINAL_CUSTODY_OPTIONS"):
            provider.create_environment(**arguments)
        os.environ["TERMINAL_CUSTODY_OPTIONS"] = '{"env": ["A=b"]}'
        terminal = self.held(provider.create_environment(**arguments))
        self.assert_gives(terminal.execute("echo $A $PWD"), f"b {self.folder}\n")
        self.assertFalse(provider.is_container or provider.skip_container_guards)

    def test_a_container_has_hermes_limits_and_keeps_its_files(self):
        provider = self.provider()
        settings = {"container_cpu": 1.0, "container_memory": 256, "container_persistent": True}
        arguments = {"cwd": provider.default_cwd, "timeout": 60, "image": self.bash_image()}
        first = self.held(provider.create_environment(**arguments, container_config=settings))
        name = first.sandbox.handshake["sandbox"]
        volumes = docker("inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}", name)
        self.addCleanup(docker, "volume", "rm", "--force", *volumes)
        self.addCleanup(first.cleanup)
        limit = docker("inspect", "--format", "{{.HostConfig.Memory}}", name)
        self.assertEqual(limit, [str(256 << 20)])
        self.assert_gives(first.execute("echo kept >note"), "")
        first.cleanup()
        second = self.held(provider.create_environment(**arguments, container_config=settings))
        self.assert_gives(second.execute("cat note", provider.default_cwd), "kept\n")


if __name__ == "__main__":
    unittest.main()
