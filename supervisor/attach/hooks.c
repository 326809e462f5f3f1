#include "supervisor/attach/hooks.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/safe_path.h"
#include "helper/stream/log.h"
#include "supervisor/attach/hook_run.h"
#include "supervisor/run/keeper.h"
#include "supervisor/run/phases.h"
#include "supervisor/sandbox/sandboxing.h"

/* Of a failed hook's output, for the line of it that the message quotes. */
#define QUOTED_BYTES 240

/* The one that is running, or that ran last. */
struct hook {
    const char *name;
    pid_t front; /* of its run; 0 once that has exited */
    struct pump output;
    struct log log;
};

static bool applies(const struct options *options)
{
    return options->batch.setup || options->batch.prepare;
}

/* A local sandbox's driver is measured with the command, so --prepare must come before it. */
static int check_options(struct options *options, struct error *error)
{
    if (options->batch.prepare && options->backend && options->backend->is_local &&
        (options->persist || texts_contain(&options->given, "copy-in")))
        return error_set(error, ENOTSUP,
                         "the local backend cannot honour --prepare with --persist or --copy-in "
                         "(let --prepare copy the files, or use --cwd)");
    return 0;
}

static struct hook *hook_of(const struct run *run)
{
    return attachment_state(run, &hooks_attachment);
}

static void *new_state(void)
{
    struct hook *hook = memory_new(sizeof *hook);
    *hook = (struct hook){.output = PUMP_UNUSED, .log = LOG_UNUSED};
    return hook;
}

static void close_output(struct hook *hook)
{
    if (hook->output.tail)
        tail_free(hook->output.tail);
    pump_free(&hook->output);
    hook->output = PUMP_UNUSED;
    log_free(&hook->log);
}

static void free_state(void *state)
{
    close_output(state);
    free(state);
}

static int open_output(struct run *run, const char *name, struct error *error)
{
    struct hook *hook = hook_of(run);
    close_output(hook);
    hook->name = name;
    hook->log = (struct log){.path = run->reporter->log_path(run, name),
                             .mode = run->options->file_mode,
                             .limit = run->options->batch.log_limit,
                             .secrets = run->secrets,
                             .fd = -1};
    hook->output.listener = log_feed;
    hook->output.context = &hook->log;
    hook->output.tail = tail_new(QUOTED_BYTES);
    return pump_open(&hook->output, error);
}

/* Makes the hook's failure the reason why the run did not start. */
static void fail(struct run *run, int status, const struct error *problem)
{
    const struct hook *hook = hook_of(run);
    AUTO_BUF end = {0};
    tail_render(hook->output.tail, run->secrets, &end);
    while (end.length > 0 && strchr(" \t\n", end.data[end.length - 1]))
        buf_resize(&end, end.length - 1);
    const char *line = strrchr(buf_text(&end), '\n');
    AUTO_BUF text = {0};
    buf_format(&text, "--%s %s", hook->name, problem->text);
    if (end.length > 0)
        buf_format(&text, ": %s", line ? line + 1 : end.data);
    if (hook->log.kept > 0)
        buf_format(&text, " (see logs%s)", strrchr(hook->log.path, '/'));
    error_set(&run->start_error, problem->code, "%s", text.data);
    run->shared->start_failure = status;
}

static int check_log(const struct hook *hook, struct error *error)
{
    int failure = hook->log.failure;
    return failure ? error_set(error, failure, "cannot write the log of --%s: %s", hook->name,
                               safe_path_strerror(failure))
                   : 0;
}

static int attend(struct run *run, struct hook_job *job, struct error *error)
{
    struct hook *hook = hook_of(run);
    const struct hook_result *result = job->result;
    hook->front = fork();
    if (hook->front == 0)
        hook_run(job);
    if (hook->front < 0)
        return error_from_errno(error, "cannot start --%s", hook->name);
    fd_close(&hook->output.command_end);
    while (hook->front && run->shared->life.phase == PHASE_PREPARING)
        keeper_turn(run, NEVER);
    /* What the keeper has reaped so far is not the command's. */
    run->reaped = (struct reaped){0};
    if (run->shared->life.phase != PHASE_PREPARING)
        return 0;
    if (!result->is_known) {
        phases_dispatch(run, EVENT_SIGNAL);
        return 0;
    }
    pump_catch_up(&hook->output);
    if (result->said.text[0])
        log_feed(&hook->log, result->said.text, strlen(result->said.text));
    pump_finish(&hook->output);
    if (result->status != 0)
        fail(run, result->status, &result->problem);
    return check_log(hook, error);
}

static int run_here(struct run *run, const char *shell, bool is_setup, struct error *error)
{
    if (open_output(run, is_setup ? "setup" : "prepare", error) < 0)
        return -EIO;
    struct hook_job job = {run, shell, is_setup, hook_of(run)->output.command_end, NULL};
    job.result =
        mmap(NULL, sizeof *job.result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job.result == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    int result = attend(run, &job, error);
    munmap(job.result, sizeof *job.result);
    return result;
}

static bool goes_on(const struct run *run)
{
    return run->shared->life.phase == PHASE_PREPARING && !run->shared->start_failure;
}

/* The trial's other runs are waiting for this. */
static void announce_setup(struct run *run)
{
    channel_begin(&run->channel, PACKET_EVENT, EVENT_NAME_SET_UP);
    channel_end(&run->channel);
    channel_drain(&run->channel);
}

static int run_hooks(struct run *run, struct error *error)
{
    const struct batch_options *batch = &run->options->batch;
    if (batch->setup && run_here(run, batch->setup, true, error) < 0)
        return -EIO;
    if (batch->setup && goes_on(run))
        announce_setup(run);
    if (!batch->prepare || !goes_on(run))
        return 0;
    if (!options_apply_inside(run->options))
        return run_here(run, batch->prepare, false, error);
    int result = open_output(run, "prepare", error);
    sandboxing_of(run)->prepare_fd = fd_take(&hook_of(run)->output.command_end);
    return result;
}

/* A run whose trial has failed its setup creates nothing, and so has no --cleanup either. */
static int recall_failure(struct run *run, struct error *error)
{
    (void)error;
    const struct setup_failure *failure = run->options->batch.setup_failure;
    if (failure) {
        error_set(&run->start_error, ECHILD, "%s", failure->message);
        run->shared->start_failure = failure->status;
    }
    return 0;
}

static usec_t watch_output(struct run *run, struct loop *loop)
{
    pump_watch(&hook_of(run)->output, loop);
    return NEVER;
}

static void note_exit(struct run *run, pid_t pid, int status)
{
    (void)status;
    if (pid == hook_of(run)->front)
        hook_of(run)->front = 0;
}

/* A sandbox's driver runs --prepare itself, and the keeper has taken its end for the command's. */
static void finish(struct run *run)
{
    struct hook *hook = hook_of(run);
    if (!hook->name)
        return;
    struct shared_state *shared = run->shared;
    struct error problem = shared->driver.problem;
    pump_catch_up(&hook->output);
    pump_finish(&hook->output);
    if (shared->driver.is_preparing && shared->life.ending == ENDING_TIMEOUT) {
        shared->life.ending = ENDING_START_FAILED;
        error_set(&problem, ETIMEDOUT, "timed out after %gs", (double)run->timeout / SECOND);
        fail(run, EXIT_TIMEOUT, &problem);
    } else if (shared->driver.is_preparing && shared->life.ending == ENDING_START_FAILED) {
        fail(run, shared->driver.status ? shared->driver.status : EXIT_USAGE, &problem);
    }
    if (check_log(hook, &run->start_error) < 0)
        shared->start_failure = EXIT_USAGE;
}

const struct attachment hooks_attachment = {
    .applies = applies,
    .complete_options = check_options,
    .new_state = new_state,
    .free_state = free_state,
    .open = recall_failure,
    .prepare = run_hooks,
    .watch = watch_output,
    .child_exited = note_exit,
    .finish = finish,
};
