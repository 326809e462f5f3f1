/* Programs that use the terminal behave as they do without custody. */
#include "tests/support/modes.h"
#include "tests/support/pty.h"

#define ASK "sh -c 'echo ask$((1+1)) >/dev/tty; read -r word </dev/tty; echo \"got-$word\"'"
#define GO_RAW "sh -c 'stty raw -echo; exec mark a'"
#define HELPER "fake-helper --say '{\"id\":7}'"

static void answer(void)
{
    pty_expect("ask2");
    pty_enter("yes");
    pty_expect("got-yes");
}

E2E_PTY(terminal, vim_edits_a_file_across_a_suspension)
{
    write_file("note", "first\n");
    /* With secrets its output is a pipe, and --not-a-term saves the pause after the warning. */
    pty_enter("$RUN vim.tiny -u NONE -i NONE -n --not-a-term note");
    pty_expect("first");
    pty_type(CTRL_Z);
    pty_prompt(128 + SIGTSTP);
    pty_enter("fg");
    pty_expect("first");
    pty_type("osecond\033:wq\r");
    pty_prompt(0);
    cr_assert_str_eq(read_file("note"), "first\nsecond\n");
    cr_assert(pty_is_cooked());
}

E2E_PTY(terminal, ctrl_c_stays_in_a_python_prompt)
{
    pty_enter("$RUN python3 -q");
    pty_expect(">>> ");
    pty_enter("import time; print(6 * 7, flush=True); [time.sleep(.01) for _ in range(9999)]");
    pty_expect("42");
    pty_type(CTRL_C);
    pty_expect("KeyboardInterrupt");
    pty_expect(">>> ");
    pty_enter("exit(7)");
    pty_prompt(7);
}

E2E_PTY_AS(USER_ACCOUNT, terminal, a_password_is_read_from_dev_tty_without_echo)
{
    pty_enter("$RUN python3 -c 'import getpass; print(getpass.getpass()[::-1])' </dev/null");
    pty_expect("Password: ");
    pty_enter("sesame");
    assert_lacks(pty_expect("emases"), "sesame");
    pty_prompt(0);
    cr_assert(pty_is_cooked());
}

E2E_PTY(terminal, the_caller_can_read_it_afterwards)
{
    write_file("script", "$RUN " ASK "\n" ASK "\n");
    pty_enter("sh script");
    answer();
    answer();
    pty_prompt(0);
}

E2E_PTY(terminal, a_pager_keeps_it_while_the_command_runs)
{
    pty_enter("$RUN mark a sh -c 'seq 1000 1100; await done' | less");
    pty_expect("1022");
    pty_type(" ");
    pty_expect("1045");
    assert_alive("a");
    write_file("done", "");
    pty_type("q");
    pty_prompt(0);
}

static void page_after_a_question(const char *afterwards)
{
    write_file("script", text("read -r word </dev/tty; seq 1000 1100; %s", afterwards));
    /* The pager starts once the answer is in, so that the two do not compete for it. */
    pty_enter("custody run -- sh script | { read -r _; exec less; }");
    pty_enter("yes");
    pty_expect("1022");
    pty_type(" ");
    pty_expect("1045");
    write_file("done", "");
    pty_type("q");
    pty_prompt(0);
}

E2E(terminal, a_pager_gets_it_back_from_a_command_that_read_it)
{
    pty_open();
    page_after_a_question("await done");
    /* The command ends at about the moment when the pager stops for the terminal. */
    for (int i = 0; i < 30; i++)
        page_after_a_question(text("sleep 0.00%02d", i));
}

E2E_PTY(terminal, a_change_of_size_reaches_the_command)
{
    write_file("script", "trap 'stty size; exit 5' WINCH; echo ready; mark a & wait");
    pty_enter("$RUN sh script");
    pty_expect("ready");
    pty_resize(31, 97);
    pty_expect("31 97");
    pty_prompt(5);
}

E2E_PTY(terminal, a_nested_shell_has_job_control_of_its_own)
{
    pty_enter("$RUN env PS1='inner$((1+1))> ' bash --norc --noediting -i");
    assert_lacks(pty_expect("inner2> "), "job control");
    pty_enter("mark a");
    wait_alive("a");
    pty_type(CTRL_Z);
    pty_expect("Stopped");
    pty_expect("inner2> ");
    pty_enter("fg");
    wait_until("grep -q '^State:.S' /proc/%d/status", pty_find("mark"));
    pty_type(CTRL_C);
    pty_expect("inner2> ");
    assert_dead("a");
    pty_enter("exit 9");
    pty_prompt(9);
}

E2E_PTY(terminal, modes_that_a_command_sets_and_leaves_stay)
{
    pty_enter("$RUN stty -echo");
    pty_prompt(0);
    cr_assert_not(pty_is_cooked());
}

E2E_PTY(terminal, modes_are_restored_when_the_command_is_killed)
{
    pty_enter("$RUN " GO_RAW);
    wait_alive("a");
    cr_assert_not(pty_is_cooked());
    process_signal(process_open(pty_find("mark")), SIGKILL);
    pty_prompt(128 + SIGKILL);
    /* A script hides the signal from the shell, which is what restores them without custody. */
    cr_assert(pty_is_cooked() || !pty_way_has("custody"), "%s", getenv("RUN"));
}

static void assert_restored_after_timeout(const char *caller, const char *command)
{
    ok("rm -f a");
    pty_enter("%s custody run --timeout 2 --grace 100ms -- %s", caller, command);
    wait_alive("a");
    cr_assert_not(pty_is_cooked());
    pty_prompt(124);
    assert_dead("a");
    cr_assert(pty_is_cooked(), "%s %s", caller, command);
}

E2E(terminal, modes_are_restored_after_a_timeout)
{
    pty_open();
    assert_restored_after_timeout("", GO_RAW);
    assert_restored_after_timeout("from-script", GO_RAW);
    assert_restored_after_timeout("", "bash --norc -ic 'stty raw -echo; stubborn mark a; :'");
}

E2E(terminal, modes_are_restored_after_a_command_that_never_stops_for_it)
{
    pty_open();
    assert_restored_after_timeout("from-script", "env --ignore-signal=TTOU " GO_RAW);
}

E2E(terminal, it_is_handed_back_when_the_keeper_is_killed)
{
    write_file("script", "custody run -- " GO_RAW "\n" ASK "\n");
    pty_open();
    pty_enter("sh script");
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    answer();
    pty_prompt(0);
    cr_assert(pty_is_cooked());
}

E2E(terminal, it_is_handed_back_when_the_command_cannot_start)
{
    write_file("script", "custody run -- no-such-program\n" ASK "\n");
    pty_open();
    pty_enter("custody run -- no-such-program");
    assert_has(pty_prompt(127), "not found");
    pty_enter("sh script");
    answer();
    pty_prompt(0);
}

E2E(terminal, a_secret_is_masked_on_it_even_with_tostop)
{
    pty_open();
    pty_enter("stty tostop; export S=tok-$((1000 + 1))-5f2a91");
    pty_prompt(0);
    pty_enter("custody run --redact-env S -- sh -c 'echo \"<$S>\"'");
    assert_has(pty_prompt(0), "<[redacted]>");
}

static void assert_exec_command_has_it(const char *caller)
{
    write_file("ask", ASK "; exec mark guest");
    ok("rm -f events guest");
    pty_enter("%s --exec '. ./ask' -- " HELPER, caller);
    answer();
    wait_alive("guest");
    pty_type(CTRL_Z);
    pty_prompt(128 + SIGTSTP);
    pty_enter("fg");
    pty_wait_foreground(pty_find("mark"));
    pty_type(CTRL_C);
    pty_prompt(128 + SIGINT);
    cr_assert_str_eq(read_file("events"), "eof\n");
}

E2E(terminal, a_helpers_exec_command_has_it)
{
    pty_open();
    assert_exec_command_has_it("custody helper");
    assert_exec_command_has_it("from-script custody helper");
}

E2E(terminal, a_helpers_exec_command_has_it_beside_a_pid_namespace)
{
    need_mode("pidns");
    pty_open();
    assert_exec_command_has_it("custody helper --contain pidns");
}

static void assert_key_ends_hold(const char *key)
{
    pty_open();
    pty_enter("custody helper --receipt r.json -- mark a " HELPER);
    pty_expect("\n{\"id\":7}");
    assert_alive("a");
    pty_type(key);
    pty_prompt(0);
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_json("r.json", ".release.by == \"exit_code\"");
}

E2E(terminal, ctrl_d_ends_a_hold)
{
    assert_key_ends_hold(CTRL_D);
}

E2E(terminal, ctrl_c_ends_a_hold_without_reaching_the_helper)
{
    assert_key_ends_hold(CTRL_C);
}

E2E(terminal, a_helper_may_ask_on_it_before_its_handshake)
{
    write_file("helper", ASK " >/dev/tty; exec " HELPER);
    pty_open();
    pty_enter("custody helper -- sh helper");
    pty_expect("ask2");
    pty_wait_foreground(pty_find("sh"));
    pty_enter("yes");
    pty_expect("{\"id\":7}");
    pty_type(CTRL_D);
    pty_prompt(0);
}

E2E(terminal, a_hold_in_the_background_leaves_input_to_the_shell)
{
    pty_open();
    pty_enter("custody helper -- mark a " HELPER " &");
    pty_expect("\"id\":7}\r");
    pty_enter("echo $((6 * 7))th; fg");
    pty_expect("42th");
    pty_wait_foreground(process_parent(process_parent(wait_alive("a")).pid).pid);
    pty_type(CTRL_D);
    pty_prompt(0);
    assert_dead("a");
}
