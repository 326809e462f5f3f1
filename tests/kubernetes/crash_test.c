/* No pod is left when custody or the API server dies. */
#include "tests/kubernetes/cluster.h"

E2E(kubernetes_crash, a_kill_at_any_request_leaves_no_pod)
{
    use_cluster();
    set_deadline(300);
    ok("python3 \"$(cat %s)/tests/kubernetes/kill_points.py\"", built_path("source"));
    assert_no_pods();
}

/* Its command has started, and has a word in its argv that is nowhere on this side. */
static struct job *start_sandbox(const char *name)
{
    return start("exec custody sandbox kubernetes --image $IMAGE --grace 1 --receipt %s.json -- "
                 "sh -c 'exec sh -c \"echo alive; sleep 900; :\" $0-%s' $NAMESPACE",
                 name, name);
}

static void start_apiserver(void)
{
    ok("cluster-part start apiserver");
}

E2E(kubernetes_outage_restart, a_restart_of_the_api_server_leaves_no_pod)
{
    use_cluster();
    struct job *running = start_sandbox("running");
    struct job *stopping = start_sandbox("stopping");
    /* It waits for a node, so it is in the middle of a watch. */
    struct job *waiting =
        start("exec custody sandbox kubernetes --image $IMAGE --receipt waiting.json "
              "--set 'schedulingGates=[{\"name\": \"test\"}]' -- echo ran");
    job_first_line(running);
    job_first_line(stopping);
    wait_until(PODS " | jq -e '.items | length == 3'");
    ok("test $(pgrep -fc \"$NAMESPACE-(running|stopping)\") = 2");

    defer(start_apiserver);
    ok("cluster-part stop apiserver");
    job_signal(stopping, SIGTERM);
    start_apiserver();

    job_exits(running, 125);
    assert_json("running.json", ".ended_by == \"sandbox_lost\" and .release.verified");
    job_wait(stopping);
    assert_json("stopping.json", ".release.verified");
    exits(1, "pgrep -f \"$NAMESPACE-(running|stopping)\"");

    ok("kubectl patch $(kubectl get pods -o name) -p '{\"spec\": {\"schedulingGates\": null}}'");
    cr_assert_str_eq(job_exits(waiting, 0).out, "ran\n");
    assert_no_pods();
    assert_journal_empty();
}
