#include "tests/kubernetes/cluster.h"

#define BOX "custody sandbox kubernetes --image $IMAGE"
#define THE_POD PODS " | jq '.items[0]' >pod"

/* Sets $RUN and $POD. */
static struct job *hold(const char *options)
{
    struct job *job = start("exec " BOX " --hold --receipt r.json %s", options);
    write_file("line", job_first_line(job));
    setenv("RUN", output("jq -r .run line"), 1);
    setenv("POD", output("jq -r .sandbox line"), 1);
    return job;
}

/* The node's processes are visible here. */
#define DAEMONS "grep -lx \"$RUN-daemo[n]\" -z /proc/[0-9]*/cmdline 2>/dev/null | wc -l"

static void start_daemon(void)
{
    ok("custody exec $RUN -- sh -c 'setsid sh -c \"sleep 900; :\" $0-daemon >/dev/null 2>&1 &' "
       "$RUN");
    wait_until("test $(" DAEMONS ") != 0");
}

static void assert_no_daemon(void)
{
    cr_assert_str_eq(sh(DAEMONS).out, "0\n");
}

/* Returns their pids, children first: the kernel continues a stopped group that loses its parent.
 */
static const char *stop_custody(const struct job *job)
{
    const char *pids = output("descend() { for p in $(pgrep -P $1); do descend $p; done; echo $1; }"
                              "; descend %d | xargs",
                              job->pid);
    sh("kill -STOP %s", pids);
    return pids;
}

static void kill_custody(struct job *job)
{
    sh("kill -KILL %s", stop_custody(job));
    job_wait(job);
}

static void point_kubeconfig_at(const char *port)
{
    ok("jq '.clusters[0].cluster = {server: \"http://127.0.0.1:%s\"} | .users[0].user = {}' "
       "$KUBECONFIG >edited && mv edited $KUBECONFIG",
       port);
}

E2E(kubernetes_pod, the_spec_has_the_options_and_no_secret_and_an_eviction_is_a_loss)
{
    use_cluster();
    struct job *job = hold("--cpus 0.5 --memory 200M --disk 1G --env KEY=not-in-the-spec --user 77 "
                           "--set metadata.labels.example.org/team=7 --set hostname=box "
                           "--set 'containers.0.env.-={\"name\": \"A\", \"value\": \"b\"}' "
                           "--set spec.volumes.0.name=more --set 'volumes.0.emptyDir={}'");
    ok(THE_POD);
    assert_lacks(read_file("pod"), "not-in-the-spec");
    assert_json("pod", ".metadata.labels[\"example.org/team\"] == \"7\" and (.spec | "
                       "[.volumes[].name] == [\"more\", \"custody\"] and .enableServiceLinks == "
                       "false and .containers[0].resources.limits == {cpu: \"500m\", memory: "
                       "\"209715200\", \"ephemeral-storage\": \"1073741824\"})");
    cr_assert_str_eq(output("custody exec $RUN -- sh -c 'echo $KEY $A $(hostname) $(id -u)'"),
                     "not-in-the-spec b box 77");
    ok("custody exec $RUN -- test ! -e /var/run/secrets");
    sh("custody exec $RUN --user 0 -- kill -9 -1");
    start_daemon();

    ok(PODS "/$POD/eviction --json '{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", "
            "\"metadata\": {\"name\": \"'$POD'\"}}'");
    assert_has(job_exits(job, 125).err, "was evicted");
    assert_json("r.json", ".ended_by == \"sandbox_lost\" and .release.verified");
    assert_no_daemon();
    assert_no_pods();
    assert_journal_empty();
}

E2E(kubernetes_pod, one_that_cannot_start_says_why_and_leaves_nothing)
{
    use_cluster();
    struct job *missing = start(BOX " --image localhost/none:1 "
                                    "--set containers.0.imagePullPolicy=Never -- true");
    const char *said = exits(125, BOX " --cpus 900 --set schedule-timeout=1 -- true").err;
    assert_has(said, "the pod cannot be scheduled: ");
    assert_has(said, "Insufficient cpu");
    assert_has(exits(125, BOX " --set nodeSelecter.a=b -- true").err, "nodeSelecter");
    assert_has(exits(125, BOX " --set containers.1.image=x -- true").err, "initContainers");
    assert_has(exits(125, BOX " --set restartPolicy=Always -- true").err, "custody chooses");
    assert_has(exits(125, BOX " --namespace no-such -- true").err, "no-such");
    assert_has(job_exits(missing, 125).err, "cannot pull the image localhost/none:1");

    ok("kubectl create quota none --hard pods=0");
    wait_until(API "/api/v1/namespaces/$NAMESPACE/resourcequotas/none | jq -e .status.used");
    assert_has(exits(125, BOX " -- true").err, "exceeded quota");
    assert_no_pods();
    assert_journal_empty();
}

E2E(kubernetes_pod, it_ends_without_custody_and_a_remote_sweep_finds_it)
{
    use_cluster();
    struct job *job = hold("");
    start_daemon();
    kill_custody(job);
    wait_until(PODS "/$POD | jq -e '.status.phase | IN(\"Succeeded\", \"Failed\")'");
    assert_no_daemon();

    cr_assert_str_empty(output("custody sweep --remote kubernetes"));
    const char *elsewhere = "CUSTODY_STATE_DIR=$PWD/other custody sweep --remote kubernetes";
    assert_has(ok("%s --namespace $NAMESPACE", elsewhere).out, "not in this journal");
    ok(PODS "/$POD");
    assert_has(ok("%s --force", elsewhere).out, "removed");
    assert_no_pods();
    ok("KUBECONFIG=/nowhere custody sweep");
    assert_journal_empty();
}

E2E(kubernetes_pod, a_forced_delete_proves_nothing)
{
    use_cluster();
    struct job *job = hold("");
    stop_custody(job);
    ok(PODS "/$POD?gracePeriodSeconds=0 -X DELETE");
    kill_custody(job);
    struct outcome sweep = exits(123, "custody sweep 2>&1");
    assert_has(sweep.out, "forced delete");
    ok("custody forget $RUN");
}

E2E(kubernetes_pod, without_custody_inside_output_is_whole_and_the_pod_expires)
{
    use_cluster();
    setenv("CUSTODY_STATIC", "", 1);
    struct job *job = hold("--ttl 10s --env 'KEY=a b'");
    cr_assert_str_eq(output("custody exec $RUN -- head -c 6000000 /dev/zero | python3 -c '\n"
                            "import os, time\n"
                            "print(sum(time.sleep(.01) or len(b)\n"
                            "          for b in iter(lambda: os.read(0, 65536), b\"\")))'"),
                     "6000000");
    struct outcome outcome =
        exits(7, "echo in | custody exec $RUN -- sh -c 'cat; echo $KEY >&2; sleep 900 & exit 7'");
    cr_assert_str_eq(outcome.out, "in\n");
    cr_assert_str_eq(outcome.err, "a b\n");
    start_daemon();
    kill_custody(job);
    wait_until("test $(" DAEMONS ") = 0");
    ok("custody sweep");
    assert_no_pods();
}

E2E(kubernetes_pod, a_node_that_does_not_answer_leaves_it_unknown)
{
    use_cluster();
    struct job *job =
        start("exec " BOX " --grace 1 --receipt r.json --set nodeName=$NAMESPACE -- :");
    wait_until(PODS " | jq -e '.items[0]'");
    job_signal(job, SIGTERM);
    assert_has(job_exits(job, 123).err, "may be unreachable");
    assert_json("r.json", ".release.verified == false");
}

E2E(kubernetes_pod, a_lost_reply_makes_one_pod_and_another_cluster_proves_nothing)
{
    use_cluster();
    const char *port = job_first_line(
        start("exec python3 $(cat %s)/tests/kubernetes/lossy_relay.py", built_path("source")));
    point_kubeconfig_at(port);
    struct job *job = hold("");
    ok("test -e lost && " PODS " | jq -e '.items | length == 1'");
    kill_custody(job);

    struct job *other = start("exec python3 -u -m http.server --bind 127.0.0.1 0");
    job_first_line(other);
    point_kubeconfig_at(output("awk '{ print $6; exit }' %s", other->out_path));
    assert_has(exits(123, "custody sweep 2>&1").out, "another cluster");
    point_kubeconfig_at(port);
    ok("custody sweep");
    assert_no_pods();
}

E2E(kubernetes_pod, it_ends_when_custody_is_silent)
{
    use_cluster();
    struct job *job = hold("--ttl 10s");
    start_daemon();
    const char *pids = stop_custody(job);
    wait_until(PODS "/$POD | jq -e '.status.phase == \"Succeeded\"'");
    assert_no_daemon();
    sh("kill -CONT %s", pids);
    job_exits(job, 125);
    assert_json("r.json", ".ended_by == \"sandbox_lost\" and .release.verified");
    assert_no_pods();
}

/* Files in memory outlive the processes that wrote them, so the first process is killed too. */
E2E(kubernetes_pod, one_that_is_killed_for_memory_met_a_limit_and_was_not_lost)
{
    use_cluster();
    exits(137,
          BOX " --memory 40M --receipt r.json -- dd if=/dev/zero of=/dev/null bs=200M count=1");
    assert_json("r.json", ".limit == \"memory\" and .ended_by == \"exit\" and .release.verified");
}
