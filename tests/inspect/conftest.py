import os
import signal
import subprocess

import pytest
from image import imported_image

DEADLINE_SECONDS = 180


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUSTODY_STATE_DIR", str(folder / "custody"))
        patch.setenv("XDG_DATA_HOME", str(folder / "data"))
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setenv("INSPECT_DISPLAY", "none")
        patch.delenv("CUSTODY_RUN", raising=False)
        yield


@pytest.fixture(autouse=True)
def own_folder_and_deadline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test took too long"))
    signal.alarm(DEADLINE_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture(scope="session")
def image():
    if subprocess.run(["docker", "version"], capture_output=True).returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs a Docker engine")
    with imported_image() as name:
        yield name


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
