/* What becomes of a helper's output: --log, and what is shown when --exec fails. */
#include "tests/support/harness.h"

#define SECRET "Zq8vK2mXw7Lp4RtY"

E2E_BOTH(helper_log, has_both_streams_masked_and_is_private)
{
    write_file("helper", "echo early " SECRET " >&2\n"
                         "echo '{\"token\": \"" SECRET "\", \"pin\": 12, \"port\": 80}'\n"
                         "printf '\\033[1;32mgreen\\033[0m \\033]0;title\\007text\\n'\n"
                         "cat; printf 'no line end' >&2\n");
    ok("echo old > log; chmod 644 log");
    ok("custody helper --log log --secret-key pin --exec 'until grep -q green log; do sleep 0.01; "
       "done' -- sh helper");
    const char *log = read_file("log");
    assert_has(log, "early [redacted]\n");
    assert_has(log, "\"port\":80");
    assert_has(log, "green text\n");
    assert_has(log, "no line end");
    assert_lacks(log, SECRET);
    assert_lacks(log, "12");
    assert_lacks(log, "old");
    cr_assert_str_eq(output("stat -c %%a log"), "600");

    exits(122, "custody helper --log log -- sh -c 'echo broken >&2'");
    cr_assert_str_eq(read_file("log"), "broken\n");
}

E2E(helper_log, a_file_that_cannot_be_written_does_not_break_the_run)
{
    assert_has(exits(125, "custody helper --log absent/log -- touch started").err, "absent/log");
    ok("test ! -e started");

    const char *flood = "sh -c 'yes a line | head -c 6000000 >&2; echo {}; cat'";
    assert_has(ok("custody helper --log /dev/full --exec true -- %s", flood).err, "No space left");
    assert_has(
        ok("mkfifo p; exec 3<>p; custody helper --log p --exec true -- %s; exit $?", flood).err,
        "does not keep up");
    ok("custody helper --log log --exec true -- %s; test $(stat -c %%s log) -gt 6000000", flood);

    const char *err = ok("echo first >&2; custody helper --log /dev/stderr --exec true -- "
                         "sh -c 'echo {}; echo second >&2; cat'")
                          .err;
    assert_has(err, "first\n");
    assert_has(err, "second\n");
}

E2E(helper_log, a_failed_exec_shows_the_last_lines)
{
    const char *helper = "sh -c 'seq 101 130 >&2; echo {}; cat'";
    const char *err = exits(3, "custody helper --exec 'exit 3' -- %s", helper).err;
    assert_has(err, "the end of the helper's stderr:\n111\n");
    assert_has(err, "130\n");
    cr_assert_str_empty(ok("custody helper --exec true -- %s", helper).err);
    cr_assert_str_empty(exits(3, "custody helper --quiet --exec 'exit 3' -- %s", helper).err);
}

/* Python keeps what it prints to a pipe. The secret and the awaited line are both cut in two by
 * the other stream. */
E2E_BOTH(helper_log, a_servers_lines_are_seen_at_once_and_whole)
{
    write_file("server.py", "import os, signal, sys, time\n"
                            "key = os.environ['API_KEY']\n"
                            "print('\\033[32mready\\033[0m', key[:7], end='', flush=True)\n"
                            "print('between', file=sys.stderr)\n"
                            "while 'between' not in open('log').read(): time.sleep(0.01)\n"
                            "print(key[7:], 'now')\n"
                            "signal.pause()\n");
    const char *err =
        exits(1, "env -u PYTHONUNBUFFERED API_KEY=" SECRET " custody helper --log log --receipt "
                 "r.json --ready 'log=^ready .* now$' --exec false -- python3 server.py")
            .err;
    cr_assert_str_eq(read_file("log"), "between\nready [redacted] now\n");
    assert_has(err, "the end of the helper's output:\n");
    assert_has(err, "between\n");
    assert_has(err, "[redacted] now\n");
    assert_lacks(err, "Zq8v");
    assert_json("r.json", ".stderr.tail | contains(\"now\")");
}

E2E(helper_log, goes_on_when_the_keeper_is_killed)
{
    write_file("server", "trap 'echo after; exit' TERM; echo before; while :; do sleep 0.05; done");
    struct job *job = start("exec custody helper --log log --ready log=before -- mark a sh server");
    job_first_line(job);
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    job_wait(job);
    assert_dead("a");
    assert_has(read_file("log"), "before\n");
    assert_has(read_file("log"), "after\n");
}
