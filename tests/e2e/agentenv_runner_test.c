/* Finding agentenv's Python. Each Python here is a script that says where it is. */
#include "tests/support/harness.h"

static void begin(void)
{
    without_engine();
    unsetenv("REA_AGENT_ENV_COMMAND");
    write_file("script", "#!/bin/sh\necho \"{\\\"sandbox_id\\\": \\\"${0#$PWD/}\\\"}\"\ncat\n");
    ok("install script interpreter && mkdir bundle");
}

/* As in any virtual environment, its Pythons are links, and following them would lose it. */
static void install(const char *folder, const char *first_lines)
{
    ok("mkdir -p '%1$s' && ln -s \"$PWD/interpreter\" '%1$s/python' && ln -s python '%1$s/python3' "
       "&&"
       "printf '%%s\\n' \"%2$s\" > '%1$s/agent-env' && chmod +x '%1$s/agent-env'",
       folder, first_lines);
}

static void assert_python(const char *settings, const char *options, const char *python)
{
    cr_assert_str_eq(
        output("%s custody agentenv %s --exec 'echo \"$CUSTODY_HANDSHAKE_SANDBOX_ID\"' bundle",
               settings, options),
        python);
}

static void assert_refused(const char *arguments, const char *problem, const char *remedy)
{
    const char *said = exits(125, "PATH=$PWD \"$(command -v custody)\" agentenv %s", arguments).err;
    assert_has(said, problem);
    assert_has(said, remedy);
    assert_journal_empty();
}

E2E(agentenv_runner, the_option_comes_before_the_variable_and_that_before_path)
{
    begin();
    install("a", "#!$PWD/a/python");
    install("b", "#!$PWD/b/python");
    install("c", "#!$PWD/c/python");
    const char *both = "PATH=$PWD/c:$PATH REA_AGENT_ENV_COMMAND=$PWD/b/agent-env";
    assert_python(both, "--agent-env a/agent-env", "a/python");
    assert_python(both, "", "b/python");
    assert_python("PATH=$PWD/c:$PATH REA_AGENT_ENV_COMMAND=", "", "c/python");
}

E2E(agentenv_runner, pipx_links_to_a_script_whose_python_has_a_flag)
{
    begin();
    install("venvs/bin", "#!$PWD/venvs/bin/python -E");
    ok("mkdir bin && ln -s ../venvs/bin/agent-env bin/");
    assert_python("PATH=$PWD/bin:$PATH", "", "venvs/bin/python");
}

E2E(agentenv_runner, uv_links_to_a_shell_script_beside_its_python)
{
    begin();
    install("my tools/bin", "#!/bin/sh\n'''exec' python");
    ok("mkdir bin && ln -s '../my tools/bin/agent-env' bin/");
    assert_python("PATH=$PWD/bin:$PATH", "", "my tools/bin/python3");
}

E2E(agentenv_runner, env_means_the_python_beside_it_or_else_on_path)
{
    begin();
    install("a", "#!/usr/bin/env python3");
    install("b", "");
    assert_python("PATH=$PWD/b:$PATH", "--agent-env a/agent-env", "a/python3");
    ok("rm a/python3");
    assert_python("PATH=$PWD/b:$PATH", "--agent-env a/agent-env", "b/python3");
}

E2E_USER(agentenv_runner, each_failure_has_its_own_message_and_remedy)
{
    begin();
    install("good", "#!$PWD/good/python");
    ok("echo '#!/bin/sh' > alone && echo \"#!$PWD/gone/python\" > moved && install -m 111 alone "
       "shut");
    assert_refused("bundle", "no agent-env on PATH", "pipx install");
    assert_refused("--agent-env gone bundle", "cannot find the runner gone", "give the path");
    assert_refused("--agent-env good bundle", "it is not a file", "give the path");
    assert_refused("--agent-env shut bundle", "Permission denied", "make it readable");
    assert_refused("--agent-env alone bundle", "no python3 beside it", "reinstall");
    assert_refused("--agent-env moved bundle", "gone/python, is missing", "reinstall");
    assert_refused("--agent-env good/agent-env gone", "no bundle at 'gone'", "holds tasks/");
    assert_refused("--agent-env good/agent-env alone", "Not a directory", "holds tasks/");
}
