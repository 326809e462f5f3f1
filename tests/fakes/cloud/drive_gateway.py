"""Takes the client in hermes-agent through create, exec, cancel and terminate."""

import json
import os
from urllib.parse import urlsplit

import tools.managed_tool_gateway
from tools.environments.managed_modal import ManagedModalEnvironment
from tools.environments.modal_utils import PreparedModalExec

assert urlsplit(os.environ["MODAL_GATEWAY_URL"]).hostname == "127.0.0.1"
# The account check would ask the vendor's portal, which has no fake.
tools.managed_tool_gateway.managed_nous_tools_enabled = lambda: True

sandbox = ManagedModalEnvironment(
    "some/image", modal_sandbox_kwargs={"ephemeral_disk": 2048}, persistent_filesystem=False
)
result = sandbox.execute("cat; sleep 0.5; echo trouble >&2; exit 3", stdin_data="fed\n")
slow = sandbox._start_modal_exec(PreparedModalExec("sleep 60", "/root", 60, ""))
sandbox._cancel_modal_exec(slow.handle)
sandbox.cleanup()
print(json.dumps(result))
