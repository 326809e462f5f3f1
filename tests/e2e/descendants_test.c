/* Whatever a command starts is gone when custody exits, however it tried to get away. */
#include "tests/support/harness.h"
#include "tests/support/modes.h"

#define RUN "custody run --receipt r.json "

/* Runs `escape` under a mark until `ready` exists, and checks that the release ends all of it. */
static void assert_contained(const char *escape, const char *ready)
{
    struct job *job = start("exec " RUN "--grace 100ms -- sh -c 'mark a %s & read line'", escape);
    ok("await %s", ready);
    assert_alive("a");
    job_write(job, "\n");
    job_exits(job, 0);
    assert_dead("a");
    ok("test ! -e gave-up");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

E2E_BOTH(descendants, term_reaches_the_child_of_a_wrapper)
{
    struct job *job = start("exec " RUN "-- sh -c 'mark a & wait'");
    wait_alive("a");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGTERM);
    assert_dead("a");
    assert_json("r.json", ".ended_by == \"signal\" and .release.verified");
}

E2E_BOTH(descendants, a_daemon_is_removed_and_listed_at_the_timeout)
{
    exits(124, RUN "--timeout 1s -- sh -c '(setsid env -i $(command -v mark) a &); sleep 30'");
    assert_dead("a");
    assert_json("r.json", ".ended_by == \"timeout\"");
    assert_json("r.json",
                "any(.release.resources[]; .kind == \"process\" and .state == \"removed\""
                " and (.id | tostring) == \"%s\")",
                output("cat a"));
}

E2E_BOTH(descendants, a_background_job_is_removed_and_the_status_kept)
{
    exits(3, RUN "-- sh -c 'mark a & await a; exit 3'");
    assert_dead("a");
    assert_json("r.json", ".exit_code == 3 and .release.verified");
    assert_json("r.json", ".release.resources | map([.name, .state]) == [[\"mark\", \"removed\"]]");
}

E2E_BOTH(descendants, one_that_ignores_term)
{
    assert_contained("stubborn setsid mark b", "b");
}

E2E_BOTH(descendants, one_that_keeps_changing_pid)
{
    assert_contained("stubborn hopper", "hopping");
}

E2E_BOTH(descendants, a_pair_that_restart_each_other)
{
    assert_contained("stubborn twins", "paired");
}

E2E_BOTH(descendants, a_thousand_children)
{
    assert_contained("crowd && mark b", "b");
    assert_json("r.json", ".release.resources | length < 1000");
}

E2E(descendants, a_grandchild_has_the_grace_but_no_more_than_it_needs)
{
    write_file("slow.sh", "trap 'sleep 0.5 && touch finished; exit' TERM; mark a & wait");
    struct job *job = start("exec " RUN "--grace 1h -- sh -c 'sh slow.sh & wait'");
    wait_alive("a");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGTERM);
    ok("test -e finished");
}

E2E(descendants, a_stopped_process_gets_to_handle_term)
{
    struct job *job = start("exec " RUN "--grace 1h -- sh -c "
                            "'setsid mark a fake-helper --until TERM & read line'");
    wait_until("grep -q eof events");
    struct process stopped = process_open(wait_alive("a"));
    process_signal(stopped, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", stopped.pid);
    job_write(job, "\n");
    job_exits(job, 0);
    cr_assert_str_eq(read_file("events"), "eof\nTERM\n");
}

E2E(descendants, a_zombie_is_no_leak)
{
    cr_assert_str_empty(ok(RUN "--fail-on-leak --grace 1h -- leave-zombie").err);
    assert_json("r.json", ".release.verified and .release.resources == []");
}

E2E(descendants, what_ended_by_itself_is_not_listed)
{
    /* Its lock would be free too soon, while it is still exiting. */
    ok(RUN "-- sh -c '(mark a true &); await a; while test -e /proc/$(cat a); do :; done'");
    assert_json("r.json", ".release.verified and .release.resources == []");
}

E2E(descendants, children_that_custody_started_with_are_spared)
{
    ok("mark elder & await elder; exec " RUN "-- sh -c 'mark a & await a'");
    assert_dead("a");
    assert_alive("elder");
}

E2E(descendants, a_process_substitution_gets_all_of_stderr)
{
    ok(RUN "-- sh -c 'echo last words >&2' 2> >(mark reader cat >log)");
    wait_until("grep -qx 'last words' log");
}

E2E(descendants, two_runs_leave_each_other_alone)
{
    struct job *other = start("exec custody run -- mark b");
    wait_alive("b");
    ok(RUN "-- sh -c 'mark a & await a'");
    assert_dead("a");
    assert_alive("b");
    cr_assert(job_is_running(other));
}

/* A large tree is listed by other means than a small one, and what comes after the crowd shows it.
 */
static void assert_large_tree_is_asked_once(const char *wrapper)
{
    write_file("tree.sh", "crowd\n"
                          "(setsid sh -c 'setsid mark deep fake-helper --until TERM & wait' &)\n"
                          "(custody run --receipt inner.json --grace 1h -- mark inner &)\n"
                          "read line\n");
    struct job *stranger = start("exec mark stranger");
    struct job *job = start("exec %s " RUN "--grace 1h -- sh tree.sh", wrapper);
    wait_until("grep -q eof events");
    wait_alive("inner");
    wait_alive("stranger");
    struct process stopped = process_open(wait_alive("deep"));
    process_signal(stopped, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", stopped.pid);
    job_write(job, "\n");
    assert_has(job_exits(job, 0).err, "removed 1003 processes");
    cr_assert_str_eq(read_file("events"), "eof\nTERM\n");
    assert_json("inner.json", ".ended_by == \"signal\" and .release.resources == []");
    assert_json("r.json", ".release.verified and all(.release.resources[]; .name != \"?\")");
    cr_assert(job_is_running(stranger));
}

E2E_BOTH(descendants, all_of_a_large_tree_get_term)
{
    assert_large_tree_is_asked_once("");
}

E2E(descendants, all_of_a_large_tree_get_term_without_pidfds)
{
    assert_large_tree_is_asked_once("refuse pidfd_send_signal");
}

/* With no run inside, the cgroup's own list is used, which lacks a process that has left. */
E2E_ROOT(descendants, all_of_a_large_cgroup_get_term_and_so_do_its_strays)
{
    need_mode("cgroup");
    write_file("tree.sh",
               "crowd\n"
               "(setsid mark apart fake-helper --until TERM &)\n"
               "(mkdir away && cd away && setsid mark stray fake-helper --until TERM &)\n"
               "read line\n");
    struct job *stranger = start("exec mark stranger");
    struct job *job = start("exec " RUN "--grace 1h -- sh tree.sh");
    wait_until("grep -q eof events && grep -q eof away/events");
    wait_alive("stranger");
    ok("echo %d > \"$CGROUP/cgroup.procs\"", wait_alive("away/stray"));
    struct process stopped = process_open(wait_alive("apart"));
    process_signal(stopped, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", stopped.pid);
    job_write(job, "\n");
    assert_has(job_exits(job, 0).err, "removed 1002 processes");
    cr_assert_str_eq(read_file("events"), "eof\nTERM\n");
    cr_assert_str_eq(read_file("away/events"), "eof\nTERM\n");
    assert_json("r.json", ".release.verified and all(.release.resources[]; .name != \"\")");
    cr_assert(job_is_running(stranger));
}
