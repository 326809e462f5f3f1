/* docs/examples/conformance.sh, on the backends. */
#include "tests/support/cloud.h"
#include "tests/support/podman.h"
#include "tests/support/remote.h"

#define DOCKER "docker --set Labels.$LABEL --network none --image $IMAGE"

/* `skipped` names the cases that the backend cannot honour. No other may be skipped. */
E2E_BOTH(conformance, local)
{
    conforms("local", "reuse lost");
}

E2E(conformance, docker)
{
    need_engine();
    conforms(DOCKER, "");
}

E2E(conformance, docker_without_custody_inside)
{
    need_engine();
    setenv("CUSTODY_STATIC", "", 1);
    conforms(DOCKER, NEED_STATIC);
}

E2E_ROOT(conformance, podman)
{
    need_podman();
    conforms(DOCKER, "");
}

E2E_BOTH(conformance, example_plugin)
{
    ok("install -D %s bin/custody-backend-folder", built_path("examples/folder_backend.py"));
    setenv("PATH", text("%s/bin:%s", output("pwd"), getenv("PATH")), 1);
    conforms("folder", NEED_STATIC " reuse lost");
}

E2E(conformance, plugin_that_cancels)
{
    setenv("PUPPET", output("pwd"), 1);
    set_deadline(900);
    ok("%s --case exec_timeout --case exec_interrupt --case exec_killed puppet >&2",
       built_path("examples/conformance.sh"));
    ok("grep -q cancel calls");
}

E2E(conformance, backend_that_runs_nothing_fails)
{
    setenv("PUPPET", output("pwd"), 1);
    write_file("on-exec", "reply '\"status\":0'");
    const char *suite = built_path("examples/conformance.sh");
    assert_has(exits(1, "%s --case statuses puppet", suite).out, "FAIL statuses");
    exits(2, "%s --case nothing puppet", suite);
}

E2E(conformance, ssh)
{
    need_remote(false);
    conforms("ssh $THERE", "");
}

E2E(conformance, ssh_with_custody_there)
{
    need_remote(true);
    conforms("ssh $THERE", "");
}

E2E(conformance, apptainer)
{
    need_apptainer();
    conforms("apptainer --image $PWD/image", "");
}
