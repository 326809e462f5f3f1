/* Keys that send signals, and a shell's fg, bg and kill, act as they do without custody. */
#include "tests/support/pty.h"

/* The first never touches the terminal, so from a script it is never lent it. */
#define IDLE "mark a"
#define BORROWER "sh -c 'stty echo </dev/tty; exec mark a'"

static void wait_state(pid_t pid, char state)
{
    wait_until("grep -q '^State:.%c' /proc/%d/status || { echo $RUN; false; }", state, pid);
}

static pid_t start_mark(const char *line)
{
    ok("rm -f a");
    pty_enter("%s", line);
    wait_alive("a");
    return pty_find("mark");
}

static void suspend(pid_t command)
{
    pty_type(CTRL_Z);
    assert_has(pty_prompt(128 + SIGTSTP), "Stopped");
    wait_state(command, 'T');
}

static void interrupt(void)
{
    pty_type(CTRL_C);
    pty_prompt(128 + SIGINT);
    assert_dead("a");
}

E2E_PTY(job_control, one_ctrl_c_is_delivered_once)
{
    pty_enter("$RUN fake-helper --until USR1 --exit 7");
    ok("await events");
    struct process command = process_open(pty_find("fake-helper"));
    pty_type(CTRL_C);
    wait_until("grep -q INT events");
    process_signal(command, SIGUSR1);
    pty_prompt(7);
    cr_assert_str_eq(read_file("events"), "INT\nUSR1\n", "%s", getenv("RUN"));
}

E2E(job_control, one_kill_int_is_delivered_once)
{
    pty_open();
    pty_enter("custody run -- mark a fake-helper --until USR1 --exit 7");
    ok("await events");
    pid_t command = wait_alive("a");
    process_signal(process_parent(process_parent(command).pid), SIGINT);
    wait_until("grep -q INT events");
    process_signal(process_open(command), SIGUSR1);
    pty_prompt(7);
    cr_assert_str_eq(read_file("events"), "INT\nUSR1\n");
}

E2E_PTY(job_control, ctrl_c_stops_a_loop_at_the_prompt)
{
    start_mark("for i in 1 2; do $RUN " IDLE "; touch went-on; done");
    interrupt();
    start_mark("for i in 1 2; do $RUN " BORROWER "; touch went-on; done");
    interrupt();
    ok("test ! -e went-on");
}

E2E_PTY_AS(USER_ACCOUNT, job_control, ctrl_c_stops_a_script)
{
    write_file("script", "$RUN \"$@\"; touch went-on");
    start_mark("bash script " IDLE);
    interrupt();
    start_mark("bash script " BORROWER);
    interrupt();
    ok("test ! -e went-on");
}

E2E_PTY(job_control, ctrl_backslash_quits)
{
    start_mark("$RUN " IDLE);
    pty_type(CTRL_BACKSLASH);
    pty_prompt(128 + SIGQUIT);
    assert_dead("a");
}

static void go_through_fg_and_bg(const char *line)
{
    pid_t command = start_mark(line);
    suspend(command);
    pty_enter("fg");
    wait_state(command, 'S');
    suspend(command);
    pty_enter("bg");
    pty_prompt(0);
    wait_state(command, 'S');
    pty_enter("kill -TSTP %%+");
    pty_prompt(0);
    wait_state(command, 'T');
    pty_enter("until jobs -s | grep -q .; do :; done; fg");
    wait_state(command, 'S');
    interrupt();
}

E2E_PTY(job_control, ctrl_z_fg_and_bg)
{
    go_through_fg_and_bg("$RUN " IDLE);
}

E2E_PTY(job_control, ctrl_z_fg_and_bg_for_a_command_that_used_the_terminal)
{
    go_through_fg_and_bg("$RUN " BORROWER);
}

E2E_PTY(job_control, ctrl_z_stops_a_whole_pipeline)
{
    go_through_fg_and_bg("sleep 100 | $RUN " BORROWER " | cat");
}

E2E_PTY(job_control, fg_straight_after_ctrl_z_leaves_nothing_stopped)
{
    pid_t command = start_mark("$RUN " IDLE "; fg");
    pty_type(CTRL_Z);
    pty_expect("Stopped");
    pty_expect(IDLE);
    wait_state(command, 'S');
    interrupt();
}

E2E(job_control, a_stop_that_the_command_passes_over_does_not_hide_the_next)
{
    write_file("script", "trap 'exec mark b' TSTP; mark a & wait");
    pty_open();
    pty_enter("custody run -- mark command sh script");
    wait_alive("a");
    pid_t command = wait_alive("command");
    struct process front = process_parent(process_parent(command).pid);
    process_signal(front, SIGTSTP);
    wait_alive("b");
    wait_until("grep -q '^ShdPnd:.0*$' /proc/%d/status", front.pid);
    wait_state(command, 'S');
    process_signal(front, SIGTSTP);
    assert_has(pty_prompt(128 + SIGTSTP), "Stopped");
    wait_state(command, 'T');
    pty_enter("fg");
    wait_state(command, 'S');
    interrupt();
}

E2E_PTY(job_control, kill_ends_a_stopped_job)
{
    suspend(start_mark("$RUN " BORROWER));
    pty_enter("kill %%1");
    pty_prompt(0);
    wait_dead("a");
}

E2E_PTY(job_control, a_background_job_that_reads_stops_until_fg)
{
    pty_enter("set -b; $RUN sed 's/^/got-/; q' &");
    pty_expect("Stopped");
    pty_enter("bg");
    pty_expect("Stopped");
    pty_enter("fg");
    pty_wait_foreground(pty_find("sed"));
    pty_enter("yes");
    pty_expect("got-yes");
    pty_prompt(0);
}

E2E_PTY(job_control, an_orphaned_job_that_reads_fails_and_does_not_hang)
{
    write_file("script", "await go; cat /dev/tty; echo $? >draft; mv draft status");
    pty_enter("($RUN sh script &)");
    pty_prompt(0);
    ok("touch go; await status");
    /* A pseudo-terminal cannot refuse one group's reads, so there the input ends instead. */
    cr_assert_str_eq(read_file("status"), pty_way_has("--redact") ? "0\n" : "1\n");
}

E2E_PTY(job_control, a_hangup_ends_the_run)
{
    start_mark("$RUN " BORROWER);
    pty_hang_up();
    wait_dead("a");
}

E2E_PTY(job_control, a_hangup_ends_a_stopped_run)
{
    suspend(start_mark("$RUN " BORROWER));
    pty_hang_up();
    wait_dead("a");
}

E2E_PTY(job_control, nohup_outlives_a_hangup)
{
    pty_enter("nohup $RUN mark a sh -c 'await go; echo went on'");
    wait_alive("a");
    pty_hang_up();
    write_file("go", "");
    wait_until("grep -q 'went on' nohup.out");
    if (pty_way_has("--receipt")) {
        ok("await r.json");
        assert_json("r.json", ".ended_by == \"exit\" and .exit_code == 0");
    }
}

E2E(job_control, the_timeout_ends_a_stopped_run)
{
    pty_open();
    suspend(start_mark("set -b; custody run --timeout 2 -- " IDLE));
    pty_expect("Exit 124");
    assert_dead("a");
}
