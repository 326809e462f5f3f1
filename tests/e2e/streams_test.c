/* Descriptors and pipes: a command under custody meets the same ones as without it. */
#include "tests/support/harness.h"

/* With a secret, both streams pass through custody. */
#define PUMPED "env S=hunter2-9d41c07be5 custody run --redact-env S --receipt r.json "
#define LIST_DESCRIPTORS "ls -m /proc/self/fd"

E2E(streams, all_three_pass_byte_for_byte)
{
    ok("head -c 3000000 /dev/urandom >data");
    ok("custody run -- cat <data | cmp - data");
    ok(PUMPED "-- cat <data | cmp - data");
    ok(PUMPED "-- sh -c 'cat >&2' <data 2>&1 | cmp - data");
}

E2E(streams, they_are_inherited_unless_something_needs_them)
{
    cr_assert_str_eq(
        output("custody run -- readlink /proc/self/fd/{1,2} >o 2>e; xargs -a o -n1 basename"),
        "o\ne");
}

E2E(streams, a_daemon_that_holds_stdout_does_not_hold_the_pipeline)
{
    cr_assert_str_eq(output("custody run -- sh -c 'setsid mark a & await a; echo done' | cat"),
                     "done");
    cr_assert_str_eq(output(PUMPED "-- sh -c 'setsid mark b & await b; echo done' | cat"), "done");
    assert_dead("a");
    assert_dead("b");
}

E2E(streams, a_reader_that_never_reads_delays_neither_timeout_nor_release)
{
    ok("mkfifo stalled");
    struct job *job = start("exec " PUMPED "--timeout 1s --cleanup 'touch cleaned' -- "
                            "mark a sh -c 'yes >&2 & yes' 1<>stalled 2>&1");
    ok("await a cleaned");
    assert_dead("a");
    job_exits(job, 124);
    assert_json("r.json", ".ended_by == \"timeout\" and .release.verified");
}

E2E(streams, a_closed_reader_reaches_the_command_as_sigpipe)
{
    exits(128 + SIGPIPE, PUMPED "-- yes | head -1");
    assert_json("r.json", ".ended_by == \"exit\" and .release.verified");
}

E2E(streams, a_full_disk_reaches_the_command_as_sigpipe)
{
    exits(128 + SIGPIPE, PUMPED "-- echo short >/dev/full");
    exits(128 + SIGPIPE, PUMPED "-- yes >/dev/full");
    assert_json("r.json", ".release.verified");
}

E2E(streams, a_slow_reader_gets_every_byte_of_a_shared_pipe)
{
    ok("head -c 1048576 /dev/zero | tr '\\0' a >ours; tr a b <ours >callers");
    ok("{ " PUMPED "-- sh -c 'touch begun; cat ours' & await begun; cat callers && wait $!; }"
       " | slow-cat >got");
    ok("tr -d b <got | cmp - ours && tr -d a <got | cmp - callers");
}

/* The output is more than the reader's pipe holds, and less than it and the command's do. */
static void kill_keeper_once(const char *condition, const char *options)
{
    ok("rm -f pipe r.json; mkfifo pipe");
    start("exec cat 3<pipe");
    struct job *job = start("exec " PUMPED "%s -- sh -c 'echo $PPID >keeper; head -c 100000 "
                            "/dev/zero' >pipe",
                            options);
    wait_until("%s", condition);
    process_signal(process_open((pid_t)strtol(read_file("keeper"), NULL, 10)), SIGKILL);
    job_exits(job, 128 + SIGKILL);
    assert_json("r.json", ".exit_code == 0 and .release.verified");
}

E2E(streams, output_that_dies_with_the_keeper_is_no_success)
{
    kill_keeper_once("test -e r.json", "");
    kill_keeper_once("test -e step", "--cleanup 'test -e step || exec mark step'");
}

E2E(streams, run_passes_a_descriptor_on_and_leaks_none)
{
    cr_assert_str_eq(output(PUMPED "--tmpdir --owner $$ -- " LIST_DESCRIPTORS " 9</dev/null"),
                     "0, 1, 2, 3, 9");
    cr_assert_str_eq(output("custody run -- cat <(echo substituted)"), "substituted");
}

E2E(streams, run_keeps_no_copy_of_a_descriptor)
{
    ok("mkfifo pipe");
    start("exec custody run -- sh -c 'echo hello >&9; exec mark a 9>&-' 9>pipe");
    cr_assert_str_eq(output("cat pipe"), "hello");
    wait_alive("a");
}

E2E(streams, a_helper_gets_only_what_keep_fd_names)
{
    const char *helper = "sh -c '" LIST_DESCRIPTORS " >seen; echo {}; cat' 8</dev/null 9</dev/null";
    ok("custody helper --exec true -- %s", helper);
    cr_assert_str_eq(output("cat seen"), "0, 1, 2, 3");
    ok("custody helper --keep-fd 9 --exec true -- %s", helper);
    cr_assert_str_eq(output("cat seen"), "0, 1, 2, 3, 9");
}

E2E(streams, a_closed_standard_descriptor_stays_closed)
{
    for (int fd = 0; fd < 3; fd++)
        ok("custody run -- sh -c 'test ! -e /proc/$$/fd/%d' %d>&-", fd, fd);
}

E2E(streams, with_all_three_closed_nothing_lands_in_the_wrong_file)
{
    exits(123,
          PUMPED "--cleanup false -- sh -c 'echo $0$0; echo $0$0 >&2; true' stray <&- >&- 2>&-");
    assert_json("r.json", ".ended_by == \"exit\"");
    exits(1, "grep -rE 'straystray|custody: ' \"$CUSTODY_STATE_DIR\"");
}
