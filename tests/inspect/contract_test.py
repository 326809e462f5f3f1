"""Inspect's own checks of a sandbox, and what they leave out."""

import json

import anyio
import pytest
from inspect_ai.util import OutputLimitExceededError, SandboxTimeoutError
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def sandbox_env(image, tmp_path_factory):
    """Three of the checks expect a file's permissions to stop the user, so that is not root."""
    config = tmp_path_factory.mktemp("config") / "sandbox.json"
    config.write_text(json.dumps({"image": image, "user": "agent"}))
    provider = registry_find_sandboxenv("custody")
    environments = await provider.sample_init("checks", str(config), {})
    yield environments["default"]
    await provider.sample_cleanup("checks", str(config), environments, False)


async def test_a_cancelled_command_has_ended_when_the_cancellation_arrives(sandbox_env):
    slow_to_end = "trap 'sleep 0.3; touch ended; exit' TERM; touch began; sleep 600 & wait"
    async with anyio.create_task_group() as group:
        group.start_soon(sandbox_env.exec, ["sh", "-c", slow_to_end])
        await sandbox_env.exec(["sh", "-c", "until test -e began; do sleep 0.01; done"])
        group.cancel_scope.cancel()
    assert await sandbox_env.read_file("ended") == ""


async def test_root_can_end_a_process_of_the_default_user(sandbox_env):
    """Inspect's tools do, for exec_remote() and bash_session()."""
    daemon = (await sandbox_env.exec(["sh", "-c", "sleep 600 & echo $!"])).stdout.strip()
    assert (await sandbox_env.exec(["kill", daemon], user="root")).success


async def test_output_comes_with_a_limit_or_a_timeout(sandbox_env):
    with override_max_exec_output_size(4), pytest.raises(OutputLimitExceededError) as raised:
        await sandbox_env.exec(["echo", "123456"])
    assert raised.value.truncated_output == "1234"
    with pytest.raises(SandboxTimeoutError) as raised:
        await sandbox_env.exec(["sh", "-c", "echo so far; exec sleep 600"], timeout=2)
    assert raised.value.truncated_output == "so far\n"


async def test_a_mistake_of_the_model_is_one_that_inspect_shows_to_it(sandbox_env):
    assert (await sandbox_env.exec(["sh", "-c", "/etc/passwd"])).returncode == 126
    assert "nowhere" in (await sandbox_env.exec(["true"], cwd="nowhere")).stderr
    assert (await sandbox_env.exec(["printf", r"\377"])).stdout == "\ufffd"
    with pytest.raises(ValueError, match="embedded null byte"):
        await sandbox_env.exec(["echo", "a\0b"])
