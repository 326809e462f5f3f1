/* What a release could overlook: processes that lost the run's marks, and dead mounts. */
#include "tests/support/modes.h"

#define RESET_LIMITS "prlimit --locks=5:5 "

/* The front has a child of its own, so its orphans are not all the run's. */
static struct job *kill_keeper_of_run_with(const char *orphan)
{
    struct job *job =
        start("mark elder & await elder; exec custody run --contain subreaper "
              "--receipt r.json -- sh -c '(setsid " RESET_LIMITS "%s &); exec mark a'",
              orphan);
    wait_alive("orphan");
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    return job;
}

E2E_USER(overlooked, an_orphan_with_new_limits_is_known_by_its_environment)
{
    job_exits(kill_keeper_of_run_with("mark orphan"), 128 + SIGTERM);
    assert_dead("orphan");
    assert_alive("elder");
}

E2E_USER(overlooked, one_that_nothing_identifies_is_unknown_and_left_alone)
{
    job_exits(kill_keeper_of_run_with("env -u CUSTODY_RUN mark orphan"), 123);
    assert_alive("orphan");
    assert_json("r.json", "any(.release.resources[]; .state == \"unknown\" and .id == \"%d\")",
                wait_alive("orphan"));
}

E2E_BOTH(overlooked, a_sweep_finds_a_process_that_left_the_cgroup_and_its_environment)
{
    need_mode("cgroup");
    write_file("leave", "echo 0 >\"$CGROUP/cgroup.procs\" && exec env -u CUSTODY_RUN mark daemon");
    struct job *job =
        start("exec custody run --receipt r.json -- sh -c '(setsid sh leave &); exec mark a'");
    wait_alive("daemon");
    wait_alive("a");
    kill_both(job);
    assert_alive("daemon");
    ok("custody sweep");
    assert_dead("daemon");
    assert_json("r.json", ".release.scope == [\"processes\", \"processes_by_marks\"]");
}

/* The inner run sees neither the outer's processes nor its journal, and has `hidden` to itself. */
static void assert_isolated_inner_counts(const char *namespaces, const char *hidden)
{
    write_file(
        "isolate",
        text("mount -t tmpfs none /mnt; mkdir /mnt/here; mount --bind . /mnt/here\n"
             "cd /mnt/here\n"
             "for folder in \"$CUSTODY_STATE_DIR\" %s; do mount -t tmpfs none $folder; done\n"
             "env -u CUSTODY_RUN CUSTODY_STATE_DIR=/mnt/here/inner TMPDIR=/mnt/here "
             "./custody run --cleanup 'test -e mended' -- true || :",
             hidden));
    const char *outer = text("custody run --receipt r.json -- unshare -mpf --mount-proc %s "
                             "sh -e isolate",
                             namespaces);
    ok("touch mended; %s", outer);
    exits(123, "rm mended; %s", outer);
    assert_json("r.json", ".release.resources | map([.kind, .state]) == [[\"run\", \"unknown\"]]");
    ok("CUSTODY_STATE_DIR=$PWD/inner custody forget $(basename inner/*.run .run)");
    assert_has(exits(123, "custody sweep").err, "ended unverified");
    assert_journal_empty();
}

E2E_ROOT(overlooked, an_inner_run_in_namespaces_of_its_own)
{
    require("unshare -mpif true", "namespaces cannot be made here");
    ok("cp \"$(command -v custody)\" .");
    assert_isolated_inner_counts("", "/tmp /dev/shm");
    assert_isolated_inner_counts("--ipc", "/tmp");
}

E2E_ROOT(overlooked, a_fuse_mount_whose_daemon_was_killed)
{
    require("test -c /dev/fuse && unshare --mount true", "FUSE cannot be mounted here");
    write_file("script",
               "mkdir 'mount point'\n"
               "custody run --receipt r.json -- sh -c 'fuse-daemon mount* & await mounted'\n"
               "echo $?\n"
               "custody run -- true; echo $?\n"
               "eval \"$(jq -r '.release.resources[] | .remedy // empty' r.json)\"\n"
               "custody sweep --quiet >&2; echo $?\n");
    cr_assert_str_eq(output("unshare --mount bash script"), "123\n0\n0");
}

E2E_ROOT(overlooked, a_fuse_mount_that_a_later_trial_leaves)
{
    require("test -c /dev/fuse && unshare --mount true", "FUSE cannot be mounted here");
    write_file("trials", "mkdir point\nfuse-daemon point & await mounted\n");
    write_file("script", "custody batch --jobs 1 --out out trials\n"
                         "umount point && custody sweep --quiet\n");
    ok("unshare --mount bash script");
    cr_assert_str_eq(output("jq -r .outcome out/results.jsonl"), "passed\nunverified");
}
