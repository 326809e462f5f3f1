#include "bridge/sandbox/worker/worker.h"

#include <sys/fsuid.h>
#include <unistd.h>

#include "bridge/sandbox/worker/become.h"
#include "bridge/sandbox/worker/ending.h"
#include "bridge/sandbox/worker/oom.h"
#include "bridge/sandbox/worker/streams.h"
#include "bridge/sandbox/worker/user.h"
#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/linger.h"
#include "helper/process/signals.h"

struct worker {
    struct worker_job job;
    struct privileges user;
    struct worker_streams streams;
    struct child_call launch;
    struct worker_report report;
    struct reaped reaped;
    int64_t earlier_oom_kills;
    int control; /* -1 once the client has gone, or has released what is left */
    int signals;
    pid_t command; /* 0 once it has exited */
    bool is_ending;
    bool is_killing;
};

static void send_report(struct worker *worker)
{
    fd_write_all(worker->control, &worker->report, sizeof worker->report);
}

static void report_end(struct worker *worker)
{
    struct worker_report *report = &worker->report;
    report->has_ended = true;
    report->has_leftovers = !tree_has_no_child();
    report->cpu = worker->reaped.cpu;
    report->largest = worker->reaped.largest;
    report->oom_kills =
        worker->earlier_oom_kills < 0 ? -1 : oom_count() - worker->earlier_oom_kills;
    send_report(worker);
}

static void note_exit(void *context, pid_t pid, int status)
{
    struct worker *worker = context;
    tree_add_usage(pid, &worker->reaped);
    if (pid != worker->command)
        return;
    worker->command = 0;
    worker->report.status =
        child_call_result(&worker->launch, shell_status(status), &worker->report.problem);
}

static void on_child(void *context, int events)
{
    (void)events;
    struct worker *worker = context;
    signals_read(worker->signals, &(struct signalfd_siginfo){0});
    tree_reap(note_exit, worker);
}

static void on_request(void *context, int events)
{
    (void)events;
    struct worker *worker = context;
    struct worker_request request;
    bool is_open = request_receive(worker->control, &request);
    if (!is_open || request.type == REQUEST_RELEASE)
        fd_close(&worker->control);
    if (!is_open || request.type == REQUEST_KILL) {
        worker->is_killing = true;
    } else if (request.type == REQUEST_END) {
        worker->is_ending = true;
        ending_signal_all(worker->command, request.signal);
    } else if (request.type == REQUEST_PASS && worker->command) {
        ending_signal_one(worker->command, request.signal);
    } else if (request.type == REQUEST_RESIZE) {
        ioctl(worker->streams.terminal, TIOCSWINSZ, &request.size);
    }
}

static void turn(struct worker *worker, usec_t deadline)
{
    struct loop loop = {0};
    loop_watch(&loop, worker->signals, POLLIN, on_child, worker);
    loop_watch(&loop, worker->control, POLLIN, on_request, worker);
    worker_streams_watch(&worker->streams, &loop);
    loop_turn(&loop, deadline);
    worker_streams_settle(&worker->streams);
}

static _Noreturn void run_child(struct worker *worker)
{
    struct error error;
    setsid();
    int status = worker_streams_place(&worker->streams, &error);
    if (status == 0)
        status = become_command(&worker->job.command, &worker->user, worker->job.default_directory,
                                &error);
    if (status < 0)
        child_call_reply(&worker->launch, status, &error);
    _exit(status < 0 ? EXIT_FAILURE : status);
}

static int start(struct worker *worker, int *channels, struct error *error)
{
    const struct worker_job *job = &worker->job;
    const char *user = job->command.user ? job->command.user : job->default_user;
    worker->user = (struct privileges){.user = geteuid(), .group = getegid()};
    if ((user && user_find(&worker->user, user, error) < 0) ||
        worker_streams_open(&worker->streams, job, channels, worker->user.user, error) < 0)
        return -error->code;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    worker->signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    if (worker->signals < 0)
        return error_from_errno(error, "cannot watch the command");
    ending_take_tag(job->command.command_tag);
    worker->command = child_call_fork(&worker->launch, error);
    if (worker->command == 0)
        run_child(worker);
    worker_streams_hand_over(&worker->streams);
    return worker->command < 0 ? worker->command : 0;
}

/* Without CAP_SYS_PTRACE, only its own user sees what a process is doing. */
static bool is_work_left(const struct worker *worker, struct linger_watch *watch)
{
    AUTO_PROCESSES left = {0};
    tree_list(&(struct tree){0}, &left);
    setfsgid(worker->user.group);
    setfsuid(worker->user.user);
    bool is_busy = linger_look(watch, &left);
    setfsuid(geteuid());
    setfsgid(getegid());
    return is_busy;
}

static void linger(struct worker *worker)
{
    struct linger_watch watch = {0};
    usec_t deadline = clock_after(worker->job.command.linger);
    linger_begin(&watch, worker->streams.input, worker->job.command.linger);
    while (!worker->is_killing && !worker->is_ending && !tree_has_no_child()) {
        if (clock_now() >= watch.looked_at + LINGER_INTERVAL && !is_work_left(worker, &watch))
            break;
        if (clock_now() >= deadline) {
            linger_name_unfinished(&watch, &worker->report.problem);
            break;
        }
        turn(worker, usec_min(deadline, watch.looked_at + LINGER_INTERVAL));
    }
    linger_free(&watch);
}

/* The client decides how long the grace is. */
static void finish_ending(struct worker *worker)
{
    while (worker->is_ending && !worker->is_killing && !tree_has_no_child())
        turn(worker, NEVER);
    usec_t deadline = clock_after(TREE_KILL_TIMEOUT);
    while (worker->is_killing && !tree_has_no_child() && clock_now() < deadline) {
        ending_signal_all(worker->command, SIGKILL);
        turn(worker, clock_after(TREE_KILL_INTERVAL));
    }
}

static void attend(struct worker *worker)
{
    while (worker->command && !worker->is_killing)
        turn(worker, NEVER);
    if (worker->job.command.linger > 0)
        linger(worker);
    finish_ending(worker);
    bool was_killed = worker->is_killing;
    worker_streams_cut(&worker->streams);
    while (!worker_streams_settle(&worker->streams) && !worker->is_killing)
        turn(worker, NEVER);
    report_end(worker);
    if (was_killed || !worker->report.has_leftovers)
        return;

    while (worker->control >= 0 && !worker->is_ending && !worker->is_killing)
        turn(worker, NEVER);
    if (worker->is_ending || worker->is_killing) {
        finish_ending(worker);
        report_end(worker);
        return;
    }
    /* A daemon would die at its next write if nobody read its output. */
    while (worker_streams_are_held(&worker->streams))
        turn(worker, NEVER);
}

int worker_main(int *channels, size_t count)
{
    if (count != CHANNEL_COUNT)
        return EXIT_FAILURE;
    struct worker worker = {.control = channels[CHANNEL_CONTROL], .report.status = 128 + SIGKILL};
    struct worker_report *report = &worker.report;
    AUTO_TEXTS texts = {0};
    AUTO_TEXTS environment = {0};
    if (job_receive(worker.control, &worker.job, &texts, &environment) < 0)
        return EXIT_FAILURE;
    if (worker.job.only_kills) {
        report->has_ended = true;
        report->has_leftovers = !ending_kill_tagged(worker.job.command.command_tag);
        send_report(&worker);
        return EXIT_SUCCESS;
    }
    send_report(&worker);
    worker.earlier_oom_kills = oom_count();
    int result = start(&worker, channels, &report->problem);
    if (result == 0) {
        attend(&worker);
    } else {
        report->status = result;
        report_end(&worker);
    }
    privileges_free(&worker.user);
    return EXIT_SUCCESS;
}
