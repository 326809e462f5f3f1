#include "bridge/sandbox/runner/runner.h"

#include <sys/fsuid.h>
#include <unistd.h>

#include "bridge/sandbox/runner/become.h"
#include "bridge/sandbox/runner/ending.h"
#include "bridge/sandbox/runner/oom.h"
#include "bridge/sandbox/runner/streams.h"
#include "bridge/sandbox/runner/user.h"
#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/linger.h"
#include "helper/process/signals.h"
#include "helper/tree/sampler.h"

/* In a sandbox that stays: the wait for a filter such as `>(tee log)`, and for one to start. */
#define FILTER_TIMEOUT (5 * SECOND)
#define FILTER_START_TIMEOUT (100 * MILLISECOND)

struct runner {
    struct runner_job job;
    struct privileges user;
    struct runner_streams streams;
    struct child_call launch;
    struct runner_report report;
    struct reaped reaped;
    struct sampler sampler;
    usec_t began;
    int64_t earlier_oom_kills;
    int control; /* -1 once the client has gone, or has released what is left */
    int signals;
    pid_t command; /* 0 once it has exited */
    bool is_ending;
    bool is_killing;
};

static void send_report(struct runner *runner)
{
    fd_write_all(runner->control, &runner->report, sizeof runner->report);
}

static void report_end(struct runner *runner)
{
    struct runner_report *report = &runner->report;
    report->has_ended = true;
    report->has_leftovers = !tree_has_no_child();
    report->cpu = runner->reaped.cpu;
    report->largest = runner->reaped.largest;
    report->sampled = runner->sampler.peak;
    report->oom_kills =
        runner->earlier_oom_kills < 0 ? -1 : oom_count() - runner->earlier_oom_kills;
    send_report(runner);
}

static void note_exit(void *context, pid_t pid, int status)
{
    struct runner *runner = context;
    tree_add_usage(pid, &runner->reaped);
    if (pid != runner->command)
        return;
    runner->command = 0;
    runner->report.wall = clock_now() - runner->began;
    runner->report.status =
        child_call_result(&runner->launch, shell_status(status), &runner->report.problem);
}

static void on_child(void *context, int events)
{
    (void)events;
    struct runner *runner = context;
    signals_read(runner->signals, &(struct signalfd_siginfo){0});
    tree_reap(note_exit, runner);
}

static void on_request(void *context, int events)
{
    (void)events;
    struct runner *runner = context;
    struct runner_request request;
    bool is_open = request_receive(runner->control, &request);
    if (!is_open || request.type == REQUEST_RELEASE)
        fd_close(&runner->control);
    if (!is_open || request.type == REQUEST_KILL) {
        runner->is_killing = true;
    } else if (request.type == REQUEST_END) {
        runner->is_ending = true;
        ending_signal_all(runner->command, request.signal);
    } else if (request.type == REQUEST_PASS && runner->command) {
        ending_signal_one(runner->command, request.signal);
    } else if (request.type == REQUEST_RESIZE) {
        ioctl(runner->streams.terminal, TIOCSWINSZ, &request.size);
    }
}

static void turn(struct runner *runner, usec_t deadline)
{
    struct loop loop = {0};
    loop_watch(&loop, runner->signals, POLLIN, on_child, runner);
    loop_watch(&loop, runner->control, POLLIN, on_request, runner);
    runner_streams_watch(&runner->streams, &loop);
    loop_turn(&loop, deadline);
    runner_streams_settle(&runner->streams);
}

static _Noreturn void run_child(struct runner *runner)
{
    struct error error;
    setsid();
    int status = runner_streams_place(&runner->streams, &error);
    if (status == 0)
        status = become_command(&runner->job.command, &runner->user, runner->job.default_directory,
                                &error);
    if (status < 0)
        child_call_reply(&runner->launch, status, &error);
    _exit(status < 0 ? EXIT_FAILURE : status);
}

static int start(struct runner *runner, int *channels, struct error *error)
{
    const struct runner_job *job = &runner->job;
    const char *user = job->command.user ? job->command.user : job->default_user;
    runner->user = (struct privileges){.user = geteuid(), .group = getegid()};
    if ((user && user_find(&runner->user, user, error) < 0) ||
        runner_streams_open(&runner->streams, job, channels, runner->user.user, error) < 0)
        return -error->code;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    runner->signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    if (runner->signals < 0)
        return error_from_errno(error, "cannot watch the command");
    ending_take_tag(job->command.command_tag);
    runner->began = clock_now();
    runner->sampler.due = runner->began + SAMPLE_INTERVAL;
    runner->command = child_call_fork(&runner->launch, error);
    if (runner->command == 0)
        run_child(runner);
    runner_streams_hand_over(&runner->streams);
    return runner->command < 0 ? runner->command : 0;
}

/* Without CAP_SYS_PTRACE, only its own user sees what a process is doing. */
static void look_as(uid_t user, gid_t group)
{
    setfsgid(group);
    setfsuid(user);
}

static void sample_memory(struct runner *runner)
{
    look_as(runner->user.user, runner->user.group);
    sampler_look(&runner->sampler, &(struct tree){0});
    look_as(geteuid(), getegid());
}

static bool is_work_left(const struct runner *runner, struct linger_watch *watch)
{
    AUTO_PROCESSES left = {0};
    tree_list(&(struct tree){0}, &left);
    look_as(runner->user.user, runner->user.group);
    bool is_busy = linger_look(watch, &left);
    look_as(geteuid(), getegid());
    return is_busy;
}

static void linger(struct runner *runner)
{
    struct linger_watch watch = {0};
    usec_t deadline = clock_after(runner->job.command.linger);
    linger_begin(&watch, runner->streams.input, runner->job.command.linger);
    while (!runner->is_killing && !runner->is_ending && !tree_has_no_child()) {
        if (clock_now() >= watch.looked_at + LINGER_INTERVAL && !is_work_left(runner, &watch))
            break;
        if (clock_now() >= deadline) {
            linger_name_unfinished(&watch, &runner->report.problem);
            break;
        }
        turn(runner, usec_min(deadline, watch.looked_at + LINGER_INTERVAL));
    }
    linger_free(&watch);
}

/* Daemons are not waited for, but what is still passing the command's own output on is. */
static void await_filters(struct runner *runner)
{
    struct linger_watch watch = {0};
    usec_t began = clock_now();
    linger_begin(&watch, runner->streams.input, FILTER_TIMEOUT);
    while (!runner->is_killing && !runner->is_ending && !tree_has_no_child() &&
           runner_streams_are_held(&runner->streams) && clock_now() < began + FILTER_TIMEOUT) {
        if (clock_now() >= watch.looked_at + LINGER_INTERVAL) {
            struct error unfinished = {0};
            is_work_left(runner, &watch);
            linger_name_unfinished(&watch, &unfinished);
            bool may_be_starting =
                watch.busy_at == watch.looked_at && watch.looked_at < began + FILTER_START_TIMEOUT;
            if (!unfinished.code && !may_be_starting)
                break;
        }
        turn(runner, watch.looked_at + LINGER_INTERVAL);
    }
    linger_free(&watch);
}

/* The client decides how long the grace is. */
static void finish_ending(struct runner *runner)
{
    while (runner->is_ending && !runner->is_killing && !tree_has_no_child())
        turn(runner, NEVER);
    usec_t deadline = clock_after(TREE_KILL_TIMEOUT);
    while (runner->is_killing && !tree_has_no_child() && clock_now() < deadline) {
        ending_signal_all(runner->command, SIGKILL);
        turn(runner, clock_after(TREE_KILL_INTERVAL));
    }
}

static void attend(struct runner *runner)
{
    while (runner->command && !runner->is_killing) {
        if (clock_now() >= runner->sampler.due)
            sample_memory(runner);
        turn(runner, runner->sampler.due);
    }
    if (runner->job.sandbox_stays)
        await_filters(runner);
    else if (runner->job.command.linger > 0)
        linger(runner);
    finish_ending(runner);
    bool was_killed = runner->is_killing;
    runner_streams_cut(&runner->streams);
    while (!runner_streams_settle(&runner->streams) && !runner->is_killing)
        turn(runner, NEVER);
    report_end(runner);
    if (was_killed || !runner->report.has_leftovers)
        return;

    while (runner->control >= 0 && !runner->is_ending && !runner->is_killing)
        turn(runner, NEVER);
    if (runner->is_ending || runner->is_killing) {
        finish_ending(runner);
        report_end(runner);
        return;
    }
    /* A daemon would die at its next write if nobody read its output. */
    while (runner_streams_are_held(&runner->streams))
        turn(runner, NEVER);
}

int runner_main(int *channels, size_t count)
{
    if (count != CHANNEL_COUNT)
        return EXIT_FAILURE;
    struct runner runner = {.control = channels[CHANNEL_CONTROL], .report.status = 128 + SIGKILL};
    struct runner_report *report = &runner.report;
    AUTO_TEXTS texts = {0};
    AUTO_TEXTS environment = {0};
    if (job_receive(runner.control, &runner.job, &texts, &environment) < 0)
        return EXIT_FAILURE;
    if (runner.job.only_kills) {
        report->has_ended = true;
        report->has_leftovers = !ending_kill_tagged(runner.job.command.command_tag);
        send_report(&runner);
        return EXIT_SUCCESS;
    }
    send_report(&runner);
    runner.earlier_oom_kills = oom_count();
    int result = start(&runner, channels, &report->problem);
    if (result == 0) {
        attend(&runner);
    } else {
        report->status = result;
        report_end(&runner);
    }
    privileges_free(&runner.user);
    return EXIT_SUCCESS;
}
