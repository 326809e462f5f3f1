/* A batch that is spread over the cluster. */
#include "tests/kubernetes/cluster.h"

/* The first three trials cannot end before all have begun, since they wait for the file `go`. One
 * of them is evicted meanwhile. */
E2E(kubernetes_batch, trials_run_at_once_and_an_evicted_one_runs_again)
{
    use_cluster();
    write_file("trials", "hostname >>/shared/begun; until [ -e /shared/go ]; do sleep 0.1; done\n"
                         "hostname >>/shared/begun; until [ -e /shared/go ]; do sleep 0.1; done\n"
                         "hostname >>/shared/begun; until [ -e /shared/go ]; do sleep 0.1; done\n"
                         "echo trial $CUSTODY_TRIAL; exit 3\n");
    ok("mkdir shared && touch shared/begun");
    struct job *batch = start(
        "exec custody batch --sandbox kubernetes --image $IMAGE --jobs 3 --out out "
        "--set 'volumes=[{\"name\": \"shared\", \"hostPath\": {\"path\": \"'$PWD/shared'\"}}]' "
        "--set 'containers.0.volumeMounts=[{\"name\": \"shared\", \"mountPath\": \"/shared\"}]' "
        "trials");
    wait_until("test $(sort -u shared/begun | wc -l) = 3");

    const char *pod = output("head -n 1 shared/begun");
    ok(PODS "/%s/eviction --json '{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", "
            "\"metadata\": {\"name\": \"%s\"}}'",
       pod, pod);
    wait_until("test $(sort -u shared/begun | wc -l) = 4");
    ok("touch shared/go");
    job_exits(batch, 1);

    ok("jq -s 'sort_by(.id)' out/results.jsonl >results");
    assert_json("results", "map(.outcome) == [\"passed\", \"passed\", \"passed\", \"failed\"]");
    assert_json("results", "all(.release.verified) and .[3].exit_status == 3");
    cr_assert_str_eq(output("cat out/$(jq -r '.[3].logs.stdout' results)"), "trial 4");
    assert_no_pods();
    assert_journal_empty();
}
