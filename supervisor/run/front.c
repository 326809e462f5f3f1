/* The process that the user started. It passes signals and job control on to the keeper, takes its
 * place if it dies, and exits with the result. */

#include <errno.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/cgroup/delegation.h"
#include "helper/process/signals.h"
#include "supervisor/run/jobs.h"
#include "supervisor/run/keeper.h"
#include "supervisor/run/run.h"
#include "supervisor/run/setup.h"
#include "supervisor/run/streams.h"

/* What is typed while the job is in the background is for someone else, and must not cause a spin.
 */
#define BACKGROUND_PAUSE (200 * MILLISECOND)

#define STOP_TIMEOUT (250 * MILLISECOND)

struct front {
    struct run *run;
    pid_t keeper; /* 0 once it has been reaped */
    bool watches_input;
    usec_t input_paused_until;
};

static bool is_part_of(const struct child *child, pid_t pid)
{
    return pid == child->pid || pid == child->holder;
}

/* Strangers' orphans come here too. The run's own can only have come from a dead keeper, and are
 * left for the take-over. */
static void collect_children(struct front *front)
{
    struct shared_state *shared = front->run->shared;
    int status = 0;
    if (waitpid(front->keeper, &status, WNOHANG | WUNTRACED) == front->keeper) {
        if (!WIFSTOPPED(status)) {
            front->keeper = 0;
            return;
        }
        kill(front->keeper, SIGCONT);
    }
    for (;;) {
        siginfo_t child = {0};
        waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
        pid_t pid = child.si_pid;
        if (pid == 0 || pid == front->keeper || is_part_of(&shared->command, pid) ||
            is_part_of(&shared->exec_command, pid) || waitpid(pid, NULL, WNOHANG) != pid)
            return;
        if (pid == shared->companion.pid)
            shared->companion.pid = 0;
    }
}

static void pass_on(struct run *run, struct message message)
{
    if (message.type == MESSAGE_PAUSE || message.type == MESSAGE_RESUME)
        run->pausing = message.type == MESSAGE_PAUSE;
    keeper_socket_send(run->keeper_socket, message);
}

static void on_keeper_socket(void *context, int events)
{
    (void)events;
    struct run *run = context;
    struct message message;
    int received = keeper_socket_receive(run->keeper_socket, &message);
    if (received < 0)
        fd_close(&run->keeper_socket);
    else if (received > 0 && message.type == MESSAGE_SUSPEND)
        jobs_suspend(run, message);
    else if (received > 0 && message.type == MESSAGE_DROP)
        fd_close(&run->pumps[message.value].source);
    else if (received > 0 && message.type == MESSAGE_LEAVING)
        fd_close(&run->journal.fd);
}

/* A shell that saw the rest of the job stop may continue it at any moment, so the signal stays on
 * the queue while the command stops. It cannot stay for good: it would hide the next one. */
static void pause_with_command(struct run *run, struct message message)
{
    pass_on(run, message);
    run->held_stop = message.value;
    fd_wait(run->keeper_socket, POLLIN, clock_after(STOP_TIMEOUT));
    on_keeper_socket(run, POLLIN);
    if (run->held_stop)
        signals_consume(run->held_stop);
    run->held_stop = 0;
}

static void on_signals(void *context, int events)
{
    (void)events;
    struct front *front = context;
    struct run *run = front->run;
    struct signalfd_siginfo signal;
    while (front->keeper && signals_read_leaving_stops(&signal)) {
        struct message message = keeper_socket_interpret(&run->requests, &signal);
        bool asks_for_terminal = message.type == MESSAGE_PAUSE && message.value != SIGTSTP;
        if (signal.ssi_signo == SIGCHLD)
            collect_children(front);
        else if (message.type == MESSAGE_NONE || (asks_for_terminal && jobs_yield_terminal(run)))
            continue;
        else if (message.type == MESSAGE_PAUSE)
            pause_with_command(run, message);
        else
            pass_on(run, message);
    }
}

static void on_input(void *context, int events)
{
    struct front *front = context;
    char ignored[4096];
    ssize_t count = fd_read(STDIN_FILENO, ignored, sizeof ignored);
    if (count == -EIO && !(events & POLLHUP)) {
        front->input_paused_until = clock_after(BACKGROUND_PAUSE);
    } else if (count <= 0 && count != -EAGAIN) {
        front->watches_input = false;
        keeper_socket_send(front->run->keeper_socket, (struct message){.type = MESSAGE_STOP});
    }
}

/* /dev/null or a file is what a background job gets, and its end means nothing. Input that cannot
 * be examined is watched: a hold that ends early does less harm than one that never ends. */
static bool input_ends_hold(const struct run *run)
{
    const struct options *options = run->options;
    struct stat status;
    return options_have_handshake(options) && !options->exec && !run->reporter->is_remote &&
           (fstat(STDIN_FILENO, &status) < 0 || S_ISFIFO(status.st_mode) ||
            S_ISSOCK(status.st_mode) || isatty(STDIN_FILENO));
}

/* Called by the keeper, before it starts anything. */
static void record_processes(struct run *run, int64_t start)
{
    AUTO_RECORD record = {0};
    record_add_number(&record, "front", run->front);
    record_add_number(&record, "keeper", getpid());
    record_add_number(&record, "keeper_start", start);
    run->shared->keeper = getpid();
    run->shared->keeper_start = start;
    journal_append(&run->journal, &record, JOURNAL_VOLATILE, NULL);
}

static void attend(struct run *run, pid_t keeper)
{
    /* A keeper that was put on this CPU goes first: nothing here holds the command up. */
    sched_yield();
    struct front front = {run, keeper, input_ends_hold(run), 0};
    streams_stand_by(run, front.watches_input);

    while (front.keeper) {
        bool paused = clock_now() < front.input_paused_until;
        struct loop loop = {0};
        loop_watch(&loop, run->signals, POLLIN, on_signals, &front);
        loop_watch(&loop, run->keeper_socket, POLLIN, on_keeper_socket, run);
        if (front.watches_input && !paused)
            loop_watch(&loop, STDIN_FILENO, POLLIN, on_input, &front);
        loop_turn(&loop, paused ? front.input_paused_until : NEVER);
    }
}

/* Returns as fork() does. */
static pid_t fork_keeper(struct run *run, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    int64_t before = process_clock();
    /* The front must be able to tell its own children from the run's even if the keeper dies at
     * once. */
    run->shared->keeper_start = before;
    pid_t keeper = fork();
    if (keeper == 0)
        record_processes(run, process_start_of_child(getpid(), before));
    if (keeper < 0)
        keeper = error_from_errno(error, "cannot start the keeper");
    run->keeper_socket = ends[keeper == 0];
    /* The front keeps both, or the keeper's death would wake it just before SIGCHLD does. */
    if (keeper <= 0)
        close(ends[keeper != 0]);
    attachments_forked(run, keeper > 0);
    return keeper;
}

/* The last close of a deleted entry is slow, so the front does it while the keeper exits. */
static void notify_exit(struct run *run)
{
    fd_close(&run->journal.fd);
    keeper_socket_send(run->keeper_socket, (struct message){.type = MESSAGE_LEAVING});
}

int run_supervise(const struct options *options, const struct caller *caller)
{
    struct run run;
    struct error error;
    int status = EXIT_USAGE;
    pid_t keeper = setup_run(&run, options, caller, &error) < 0 ? -1 : fork_keeper(&run, &error);
    if (keeper < 0) {
        setup_refuse(&run, &error);
        delegation_step_back();
    } else if (keeper == 0) {
        keeper_run(&run);
        delegation_step_back();
        notify_exit(&run);
    } else {
        attend(&run, keeper);
        bool lost_output = run.shared->holds_output && run_passes_output_on(&run);
        if (!run.shared->concluded)
            keeper_take_over(&run);
        jobs_leave_running(&run);
        attachments_reap(&run);
        delegation_step_back();
        jobs_share_fate(&run);
        status = run.shared->exit_status;
        if (status == 0 && lost_output)
            status = 128 + SIGKILL;
    }
#ifndef __SANITIZE_ADDRESS__
    /* Freeing would only touch pages that are about to go, so it is left to builds that check. */
    _exit(status);
#endif
    setup_free(&run);
    return status;
}

static int64_t own_start(void)
{
    static struct process self;
    if (self.pid != getpid())
        process_read(getpid(), &self);
    return (int64_t)self.start;
}

void run_alone(const struct options *options, const struct caller *caller)
{
    struct run run;
    struct error error;
    if (setup_run(&run, options, caller, &error) == 0) {
        record_processes(&run, own_start());
        keeper_run(&run);
    } else {
        setup_refuse(&run, &error);
    }
    setup_free(&run);
}
