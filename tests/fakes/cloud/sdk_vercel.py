"""Drives the fake at $FAKE with Vercel's own SDK, through every request that custody makes."""

import os

from vercel.api import session
from vercel.sandbox import sync as vercel

assert os.environ["FAKE"].startswith("http://127.0.0.1:")
os.environ["VERCEL_TELEMETRY_DISABLED"] = "1"

with session(service_options=[vercel.SandboxServiceOptions(base_url=os.environ["FAKE"])]):
    box = vercel.create_sandbox(
        name="sdk",
        image="some/image",
        execution_time_limit=60,
        resources=vercel.SandboxResources(vcpus=2),
        persistent=True,
        snapshot_expiration=0,
        tags={"a": "b"},
    )
    script = 'cat; echo "$A" >&2; echo kept >file; exit 3'
    done = box.run_process("sh", ["-c", script], env={"A": "é"}, input="in", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, "in", "é\n"), done
    sleeper = box.create_process("sh", ["-c", "echo up; exec sleep 100"])
    assert sleeper.stdout.readline() == "up\n"
    sleeper.kill()
    assert sleeper.wait() == 137
    assert len(box.query_processes()) == 2
    box.extend_execution_time_limit(5).refresh()
    box.update(execution_time_limit=90, resources=vercel.SandboxResources(vcpus=4))
    box.stop()
    while vercel.get_sandbox(name="sdk").status != "stopped":
        pass
    box = vercel.resume_sandbox(name="sdk")
    assert box.run_process("cat", ["file"], capture_output=True).stdout == "kept\n"
    by_name = vercel.SandboxQueryByName(name_prefix="sd")
    assert [one.name for one in vercel.query_sandboxes(query=by_name, page_size=1)] == ["sdk"]
    assert len(list(vercel.query_sessions(name="sdk", page_size=1))) == 2
    (snapshot,) = vercel.query_snapshots(name="sdk", page_size=1)
    vercel.get_snapshot(snapshot_id=snapshot.id).delete()
    box.destroy(delete_orphan_snapshots=True)
