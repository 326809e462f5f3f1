/* Output that must be masked on its way to a terminal: the command still gets a terminal. */
#include "tests/support/pty.h"

#define SECRET "tok-5f2a91c7d3e8"
#define MASKED "custody run --redact-env S "

static void open_terminal(void)
{
    setenv("S", SECRET, 1);
    pty_open();
}

E2E(masked_terminal, a_buffered_line_shows_although_the_run_times_out)
{
    open_terminal();
    struct job *job = start("await printed");
    pty_enter(MASKED "--timeout 1h -- env -u PYTHONUNBUFFERED python3 -c 'import os, time; "
                     "print(6 * 7, os.environ[\"S\"]); open(\"printed\", \"w\"); time.sleep(600)'");
    job_exits(job, 0);
    pty_expect("42 [redacted]\r\n");
    ok("custody stop \"$(custody ps --json | jq -r '.. | .run? // empty')\"");
    pty_prompt(128 + SIGTERM);
    cr_assert(pty_is_cooked());
}

E2E(masked_terminal, it_has_the_size_and_hears_of_a_new_one)
{
    open_terminal();
    write_file("size.sh",
               "trap 'stty size <&1; exit' WINCH; stty size <&1; while :; do sleep 0.05; done");
    pty_enter(MASKED "-- sh size.sh");
    pty_expect("24 80\r\n");
    pty_resize(50, 132);
    pty_expect("50 132\r\n");
    pty_prompt(0);
}

E2E(masked_terminal, colours_and_line_ends_are_as_without_custody)
{
    open_terminal();
    const char *show = "ls -d --color=auto / /usr";
    pty_enter("%s", show);
    pty_expect("/usr\r\n");
    const char *bare = pty_prompt(0);
    assert_has(bare, "\033[");
    /* From a script the user's terminal is not made raw, and adds carriage returns of its own. */
    const char *callers[] = {"", "from-script "};
    for (size_t i = 0; i < 2; i++) {
        pty_enter("%s" MASKED "-- %s", callers[i], show);
        pty_expect("/usr\r\n");
        cr_assert_str_eq(pty_prompt(0), bare);
    }
}

E2E(masked_terminal, what_goes_to_dev_tty_is_masked_and_a_redirected_stream_stays_a_file)
{
    open_terminal();
    pty_enter(MASKED
              "-- sh -c 'echo \"<$S>\" >/dev/tty; test ! -t 1 && test -t 2 && echo $S' >out");
    assert_has(pty_prompt(0), "<[redacted]>");
    cr_assert_str_eq(read_file("out"), "[redacted]\n");
}

E2E(masked_terminal, a_helpers_exec_command_gets_one_too)
{
    open_terminal();
    pty_enter(
        "custody helper --redact-env S --exec 'test -t 1 && read -r word && echo \"$word<$S>\"' "
        "-- fake-helper --say {}");
    pty_enter("typed");
    assert_has(pty_prompt(0), "typed<[redacted]>");
    cr_assert(pty_is_cooked());
}

E2E(masked_terminal, all_of_a_large_output_arrives)
{
    open_terminal();
    pty_enter(MASKED "-- seq 20000");
    assert_has(pty_prompt(0), "\r\n19999\r\n20000\r\n");
}
