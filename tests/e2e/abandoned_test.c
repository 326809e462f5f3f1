/* With front and keeper both killed, a sweep finds what is the run's and nothing else. */
#include <string.h>
#include <sys/wait.h>

#include "tests/support/docker.h"
#include "tests/support/modes.h"

static void abandon(const char *options, const char *script)
{
    struct job *job =
        start("exec custody run %s -- sh -ec '%s; echo started; exec cat'", options, script);
    job_first_line(job);
    kill_both(job);
}

E2E_BOTH(abandoned, a_subreaper_cannot_vouch_for_a_daemon_that_it_lost)
{
    abandon("--receipt r.json --contain subreaper", "mark a prlimit --locks=5 escape daemon");
    exits(123, "custody sweep");
    /* Root's run has a cgroup for the receipt's usage, in which the daemon is found. */
    if (strcmp(output("id -u"), "0") != 0)
        assert_alive("a");
    assert_json("r.json", ".release.verified == false and .containment == \"subreaper\"");
    assert_json("r.json", "any(.release.resources[]; .state == \"unknown\")");
}

E2E_BOTH(abandoned, a_process_without_a_main_thread_is_no_zombie)
{
    abandon("--receipt r.json --contain subreaper", "mark a escape headless");
    assert_alive("a");
    exits(123, "custody sweep");
    assert_dead("a");
    assert_json("r.json", "any(.release.resources[]; .state == \"removed\" and "
                          "(.name // \"\" | startswith(\"a) Z 1 (\")))");
}

/* As a user, so that no cgroup leads to them. Only the first entry is sure of a scan of its own. */
E2E_USER(abandoned, one_sweep_finds_each_of_many_runs_by_its_environment)
{
    for (int i = 0; i < 4; i++) {
        struct job *job = start("exec custody run --contain subreaper -- sh -c "
                                "'(setsid mark a%d &); exec mark command%d'",
                                i, i);
        wait_alive(text("a%d", i));
        struct process command = process_open(wait_alive(text("command%d", i)));
        kill_both(job);
        process_signal(command, SIGKILL);
        cr_assert_eq(waitpid(command.pid, NULL, 0), command.pid);
    }
    exits(123, "custody sweep");
    for (int i = 0; i < 4; i++)
        assert_dead(text("a%d", i));
}

/* In a PID namespace of the test's own, the next pid can be chosen. The stranger also leads a
 * group, as the command did. Start times have a grain of one tick, which must pass first. */
static const char reuse[] =
    "custody run --contain $1 -- mark a & front=$!\n"
    "until grep -rqs leader \"$CUSTODY_STATE_DIR\" && test -e a; do sleep 0.01; done\n"
    "command=$(cat a); keeper=$(ps -o ppid= -p $command)\n"
    "kill -STOP $front; until grep -q '^State:.T' /proc/$front/status; do sleep 0.01; done\n"
    "kill -KILL $keeper $front $command\n"
    "for pid in $front $keeper $command; do\n"
    "  while sleep 0.02; test -e /proc/$pid; do :; done\n"
    "  echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; setsid mark stranger$pid &\n"
    "  test $! = $pid; await stranger$pid\n"
    "done\n"
    "status=0; custody sweep || status=$?\n"
    "for file in stranger*; do if flock -n $file true; then exit 1; fi; done\n"
    "exit $status\n";

static void sweep_with_pids_reused(const char *mode, int status)
{
    need_mode("pidns");
    need_mode(mode);
    write_file("reuse.sh", reuse);
    exits(status, "unshare -pf --kill-child --mount-proc bash -e reuse.sh %s", mode);
    assert_no_cgroup_left();
}

E2E_ROOT(abandoned, a_reused_pid_is_a_stranger_to_a_subreaper)
{
    sweep_with_pids_reused("subreaper", 123);
}

E2E_ROOT(abandoned, a_reused_pid_is_a_stranger_to_a_cgroup)
{
    sweep_with_pids_reused("cgroup", 0);
}

E2E(abandoned, a_stepped_clock_does_not_make_a_live_run_dead)
{
    struct job *job = start("exec custody run -- mark a cat");
    wait_alive("a");
    ok("cd \"$CUSTODY_STATE_DIR\" && entry=$(ls) &&"
       "at=$(grep -bo '\"started\":\"' $entry | cut -d: -f1) &&"
       "printf 0 | dd of=$entry bs=1 seek=$((at + 11)) conv=notrunc && touch -d 1980-01-01 $entry");
    ok("custody sweep --force");
    assert_alive("a");
    job_close_input(job);
    job_exits(job, 0);
}

E2E_BOTH(abandoned, twenty_sweeps_at_once)
{
    need_mode("cgroup");
    need_mode("pidns");
    struct job *live = start("exec custody run -- mark live cat");
    wait_alive("live");
    for (int i = 0; i < 6; i++)
        abandon(text("--receipt r%d.json --contain %s --tmpdir --cleanup 'echo %d >>log'", i,
                     i % 3 ? "cgroup" : "pidns", i),
                text("setsid mark a%d & await a%d", i, i));
    assert_alive("a1");
    ok("seq 20 | xargs -P20 -I{} custody sweep");
    for (int i = 0; i < 6; i++) {
        assert_dead(text("a%d", i));
        assert_json(text("r%d.json", i), ".ended_by == \"sweep\" and .release.verified");
    }
    cr_assert_str_eq(output("rmdir \"$TMPDIR\" && sort log | xargs"), "0 1 2 3 4 5");
    assert_alive("live");
    job_close_input(live);
    job_exits(live, 0);
    assert_no_cgroup_left();
    assert_journal_empty();
}

#define OWN_BY_LABEL "--receipt r.json --docker-label 'custody.run={run}'"
#define BRING_UP                                                                                   \
    "labels=\"--label $LABEL --label custody.run=$CUSTODY_RUN\";"                                  \
    "docker network create --internal $labels $TAG >&2;"                                           \
    "docker run -d $labels --name $TAG --network $TAG $IMAGE >&2"

static void assert_docker_released(const char *ended_by)
{
    assert_json("r.json", ".ended_by == \"%s\" and .release.verified", ended_by);
    assert_not_in_docker("container", "$TAG");
    assert_not_in_docker("network", "$TAG");
    assert_journal_empty();
}

E2E(abandoned, a_container_and_its_network_go_when_the_harness_is_killed)
{
    need_engine();
    struct job *harness = start("custody run --owner parent " OWN_BY_LABEL " -- sh -ec '%s;"
                                "echo started; exec sleep 120' & wait",
                                BRING_UP);
    job_first_line(harness);
    assert_in_docker("container", "$TAG");
    job_signal(harness, SIGKILL);
    wait_until("test -e r.json && test -z \"$(ls \"$CUSTODY_STATE_DIR\")\"");
    assert_docker_released("owner");
}

E2E(abandoned, a_container_and_its_network_are_swept)
{
    need_engine();
    need_mode("pidns");
    abandon("--contain pidns " OWN_BY_LABEL, BRING_UP);
    assert_in_docker("container", "$TAG");
    ok("custody sweep");
    assert_docker_released("sweep");
}
