/* The harness itself: every other test is only as good as these observations. */
#include "tests/support/harness.h"

E2E(harness, lines_start_with_default_signals_and_three_descriptors)
{
    cr_assert_str_eq(output("exec awk '/^Sig(Blk|Ign)/ { printf $2 }' /proc/self/status"),
                     "00000000000000000000000000000000");
    cr_assert_str_eq(output("exec ls -m /proc/self/fd"), "0, 1, 2, 3");
}

E2E(harness, a_mark_lives_as_long_as_any_descendant)
{
    struct job *job = start("exec mark a sh -c 'mark b & wait'");
    struct process child = process_open(wait_alive("b"));
    job_signal(job, SIGKILL);
    job_exits(job, 128 + SIGKILL);
    assert_alive("a");

    process_signal(child, SIGKILL);
    process_wait_dead(child);
    ok("grep -q '^State:.Z' /proc/%d/status", child.pid);
    assert_dead("a");
    assert_dead("b");
}

E2E_USER(harness, an_ordinary_user_has_a_folder_and_the_fixtures)
{
    cr_assert_str_neq(output("id -u"), "0");
    ok("mark a true && echo '{\"n\": 1}' >n.json");
    assert_json("n.json", ".n == %d", 1);
}
