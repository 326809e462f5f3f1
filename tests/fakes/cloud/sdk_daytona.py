"""Drives the service at DAYTONA_API_URL with Daytona's own SDK, and checks what comes back."""

import os
import time

from daytona import (
    CreateSandboxFromImageParams,
    Daytona,
    DaytonaConfig,
    DaytonaNotFoundError,
    ListSandboxesQuery,
    Resources,
    SessionExecuteRequest,
)

url = os.environ["DAYTONA_API_URL"]
assert url.startswith("http://127.0.0.1:")
client = Daytona(DaytonaConfig(api_url=url, otel_enabled=False, use_deprecated_polling=True))
box = client.create(
    CreateSandboxFromImageParams(
        name="by-the-sdk",
        image="debian:12",
        labels={"made": "here"},
        resources=Resources(cpu=2, memory=1, disk=2),
        network_block_all=True,
        auto_stop_interval=60,
        auto_delete_interval=-1,
    )
)
assert [one.id for one in client.list(ListSandboxesQuery(labels={"made": "here"}))] == [box.id]
tools = box.process
done = tools.exec("echo merged >&2; exit 3", timeout=20)
assert (done.exit_code, done.result) == (3, "merged\n"), done

tools.create_session("one")
script = "sh -c 'echo ready; read -r word; echo $word >&2; exit 4'"
request = SessionExecuteRequest(command=script, run_async=True, suppress_input_echo=True)
command = tools.execute_session_command("one", request).cmd_id


def wait_until(condition):
    while not condition():
        time.sleep(0.05)


wait_until(lambda: tools.get_session_command_logs("one", command).stdout == "ready\n")
tools.send_session_command_input("one", command, "typed")
wait_until(lambda: tools.get_session_command_logs("one", command).stderr == "typed\n")
wait_until(lambda: tools.get_session_command("one", command).exit_code == 4)
assert [one.id for one in tools.get_session("one").commands] == [command]
assert [one.session_id for one in tools.list_sessions()] == ["one"]
tools.delete_session("one")

box.set_autostop_interval(30)
box.stop()
box.start()
box.delete(wait=True)
try:
    client.get(box.id)
except DaytonaNotFoundError:
    print("gone")
