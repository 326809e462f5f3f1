#include "supervisor/run/jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/process/signals.h"

#define SHELL_TIMEOUT (1 * SECOND)

static bool wants_terminal(int signal)
{
    return signal == SIGTTIN || signal == SIGTTOU;
}

static int fatal_signal(const struct child *child)
{
    return child->exited && WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0;
}

/* No shell will ever put custody's job in the foreground. Outside the session, the keeper leaves
 * the command's group just as orphaned, and its reads then fail instead of stopping it. */
static void leave_session(struct run *run, const struct child *child)
{
    if (run->pty.terminal)
        pty_end_input(&run->pty, child->pid);
    else if (setpgid(0, child->pid) == 0 && setsid() < 0)
        setpgid(0, 0);
}

void jobs_obey(struct run *run, struct message message)
{
    const struct child *child = run_foreground(run);
    if (!child_is_running(child))
        return;
    if (message.type == MESSAGE_FORWARD) {
        if (message.value != SIGWINCH || !pty_follow_size(&run->pty))
            kill(message.value == SIGWINCH ? -child->pid : child->pid, message.value);
    } else if (message.type == MESSAGE_PAUSE && run->shared->life.ending == ENDING_NONE) {
        run->pausing = true;
        kill(-child->pid, SIGTSTP);
    } else if (message.type == MESSAGE_RESUME) {
        if (message.flag && wants_terminal(message.value))
            leave_session(run, child);
        pty_follow_size(&run->pty);
        if (run->lend_on_resume && terminal_lend(&run->shared->terminal, child->pid))
            run->lend_on_resume = false;
        run->pausing = false;
        kill(-child->pid, SIGCONT);
    }
}

static void follow_stop(struct run *run, const struct child *child, int signal)
{
    struct terminal *terminal = &run->shared->terminal;
    bool has_terminal = terminal_is_held_by(terminal, child->pid);
    if (wants_terminal(signal) && (has_terminal || terminal_lend(terminal, child->pid))) {
        kill(-child->pid, SIGCONT);
        return;
    }
    /* A stop that has nothing to do with the terminal, such as a debugger's, is left alone. */
    bool concerns_job =
        run->pausing || has_terminal || (wants_terminal(signal) && terminal->fd >= 0);
    if (!concerns_job || run->shared->life.ending != ENDING_NONE || child != run_foreground(run))
        return;
    if (terminal_reclaim(terminal, child->pid) || wants_terminal(signal))
        run->lend_on_resume = true;
    keeper_socket_send(run->keeper_socket,
                       (struct message){MESSAGE_SUSPEND, signal, !run->pausing});
}

void jobs_follow_children(struct run *run)
{
    const struct child *children[] = {&run->shared->command, &run->shared->exec_command};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        siginfo_t change = {0};
        if (!child_is_running(children[i]) ||
            waitid(P_PID, (id_t)children[i]->pid, &change, WSTOPPED | WCONTINUED | WNOHANG) < 0)
            continue;
        if (change.si_code == CLD_STOPPED)
            follow_stop(run, children[i], change.si_status);
        else if (change.si_code == CLD_CONTINUED)
            jobs_wake_front(run);
    }
}

void jobs_return_terminal(struct run *run)
{
    struct shared_state *shared = run->shared;
    const struct child *child = run_foreground(run);
    terminal_reclaim(&shared->terminal, child->pid);
    /* A shell restores them after a job that a signal killed, but it sees custody exit. */
    if (shared->life.ending != ENDING_EXIT || shared->life.left_early || fatal_signal(child))
        terminal_restore_modes(&shared->terminal);
}

void jobs_wake_front(const struct run *run)
{
    if (run->shared->front_suspended && getppid() == run->front)
        kill(run->front, SIGCONT);
}

bool jobs_yield_terminal(struct run *run)
{
    struct terminal *terminal = &run->shared->terminal;
    terminal_reclaim(terminal, run_foreground(run)->pid);
    if (!terminal_is_held_by(terminal, terminal->job))
        return false;
    /* The modes are now the other program's to set and to put back. */
    terminal->has_modes = false;
    kill(0, SIGCONT);
    run->shell_deadline = clock_after(SHELL_TIMEOUT);
    return true;
}

static bool is_runnable(pid_t pid)
{
    char path[32];
    char stat[128];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    file_peek(AT_FDCWD, path, stat, sizeof stat);
    const char *name_end = strrchr(stat, ')');
    return name_end && text_after(name_end, ") R");
}

static void note_busy_member(int pid, void *context)
{
    bool *busy = context;
    *busy = *busy || (pid != getpid() && getpgid(pid) == getpgrp() && is_runnable(pid));
}

/* A continued process wakes its parent before it does anything else. So once the job's others have
 * come to rest, and after them the shell, the shell has heard. No event says so. */
static bool shell_has_caught_up(void)
{
    struct process shell = {.pid = getppid(), .threads = 1};
    bool busy = false;
    return process_each_child(&shell, note_busy_member, &busy) == 0 && !busy &&
           !is_runnable(shell.pid);
}

void jobs_leave_running(struct run *run)
{
    if (run->shared->terminal.fd < 0)
        return;
    if (signals_consume(SIGTTIN) || signals_consume(SIGTTOU))
        jobs_yield_terminal(run);
    while (clock_now() < run->shell_deadline && !shell_has_caught_up())
        poll(NULL, 0, 1);
}

void jobs_suspend(struct run *run, struct message message)
{
    struct shared_state *shared = run->shared;
    /* A shell that saw the rest of the job stop may have continued it already. */
    if (!message.flag && !run->pausing)
        return;
    run->pausing = false;
    shared->front_suspended = true;
    bool is_ending = run->requests.last_time != 0 || shared->life.ending != ENDING_NONE;
    if (!is_ending && run->held_stop && !message.flag) {
        signals_let_act(run->held_stop);
        run->held_stop = 0;
    } else if (!is_ending) {
        signals_suffer(message.flag ? 0 : getpid(), message.value);
    }
    shared->front_suspended = false;
    /* The kernel does not stop a job that has no shell to continue it. */
    bool was_stopped = signals_consume(SIGCONT);
    if (!is_ending)
        keeper_socket_send(run->keeper_socket,
                           (struct message){MESSAGE_RESUME, message.value, !was_stopped});
}

void jobs_share_fate(const struct run *run)
{
    const struct shared_state *shared = run->shared;
    const struct child *child = run_foreground(run);
    int signal = fatal_signal(child);
    if ((signal != SIGINT && signal != SIGQUIT) || shared->exit_status != 128 + signal)
        return;
    /* While the command had the terminal, the rest of the job did not get the key. */
    bool job_missed_it = child->had_terminal && shared->signal == 0;
    /* An outer run passes the key on as an ordinary signal. */
    bool relayed = shared->signal == signal && shared->terminal.fd >= 0 && getenv("CUSTODY_RUN");
    if (job_missed_it || shared->signal_from_terminal || relayed) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signals_suffer(job_missed_it ? 0 : getpid(), signal);
    }
}
