#include "supervisor/ready/cmd.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "helper/base/fd.h"
#include "helper/tree/bounded_command.h"
#include "supervisor/ready/attempts.h"
#include "supervisor/run/launch.h"

#define OUTPUT_LIMIT 400
#define EXIT_TIMEOUT (1 * SECOND)

/* Enough to empty the largest pipe. */
#define LAST_READS 256

/* Each attempt has a subreaper of its own, so what it leaves is never mixed with the server. */
struct cmd_check {
    struct ready_attempts attempts;
    struct bounded_job job;
    struct tail *output;
};

static int validate(const char *value, struct error *error)
{
    if (value[strspn(value, " \t\n")] == '\0')
        return error_set(error, EINVAL, "--ready cmd= needs a shell command, as in cmd=pg_isready");
    return 0;
}

static int open_check(struct ready_check *check, struct error *error)
{
    (void)error;
    struct cmd_check *cmd = check->state = memory_new(sizeof *cmd);
    *cmd = (struct cmd_check){.attempts = ready_attempts_begin(), .job = BOUNDED_JOB_NONE};
    return 0;
}

static void describe(struct ready_check *check, const char *outcome)
{
    const struct cmd_check *cmd = check->state;
    AUTO_BUF output = {0};
    tail_render(cmd->output, check->run->secrets, &output);
    AUTO_FREE char *said = text_trimmed(buf_text(&output), " \t\r\n");
    error_set(&check->seen, EIO, "%s%s%s", outcome, *said ? ", and printed: " : "", said);
}

/* How the last attempt ended says more than the beginning of the next. */
static void describe_unfinished(struct ready_check *check)
{
    const struct cmd_check *cmd = check->state;
    if (!cmd->attempts.has_failed)
        describe(check, "it has not finished");
}

static void look(struct ready_check *check)
{
    struct cmd_check *cmd = check->state;
    const struct run *run = check->run;
    AUTO_TEXTS environment = {0};
    launch_build_environment(run, &environment);
    AUTO_FREE char *line = text_copy(check->value);
    struct bounded_command command = {.argv = (char *[]){"/bin/sh", "-c", "--", line, NULL},
                                      .environment = &environment,
                                      .directory = run->options->directory,
                                      .timeout = cmd->attempts.timeout,
                                      .privileges = &run->privileges,
                                      .namespaces = run->namespaces,
                                      .tag = process_tag_of_run(run->journal.run),
                                      .ends_with_caller = true};
    int result = bounded_job_start(&cmd->job, &command, &check->seen);
    if (result < 0) {
        check->due = ready_attempts_fail(&cmd->attempts, result);
        return;
    }
    check->group = cmd->job.supervisor.pid;
    check->due = NEVER;
    tail_free(cmd->output);
    cmd->output = tail_new(OUTPUT_LIMIT);
    describe_unfinished(check);
}

static bool read_output(struct cmd_check *cmd)
{
    if (cmd->job.output < 0 || !fd_wait(cmd->job.output, POLLIN, 0))
        return false;
    if (!bounded_job_read(&cmd->job, cmd->output))
        fd_close(&cmd->job.output);
    return true;
}

static void on_output(void *context, int events)
{
    (void)events;
    struct ready_check *check = context;
    if (read_output(check->state))
        describe_unfinished(check);
}

static void watch(struct ready_check *check, struct loop *loop)
{
    const struct cmd_check *cmd = check->state;
    loop_watch(loop, cmd->job.output, POLLIN, on_output, check);
}

static void reaped(struct ready_check *check, pid_t pid, int status)
{
    (void)status;
    struct cmd_check *cmd = check->state;
    if (pid != check->group)
        return;
    check->group = 0;
    for (int i = 0; i < LAST_READS && read_output(cmd); i++)
        continue;
    struct error problem;
    int result = bounded_job_finish(&cmd->job, &problem);
    check->has_passed = result == 0;
    if (result < 0) {
        describe(check, problem.text);
        check->due = ready_attempts_fail(&cmd->attempts, result);
    }
}

/* What the supervisor has not cleared by the deadline is left to the release. */
static void stop(struct ready_check *check)
{
    struct cmd_check *cmd = check->state;
    if (!check->group)
        return;
    child_call_close(&cmd->job.supervisor);
    if (cmd->job.output < 0 || fd_wait(cmd->job.output, 0, clock_after(EXIT_TIMEOUT)))
        waitpid(check->group, NULL, 0);
    fd_close(&cmd->job.output);
    check->group = 0;
}

static void close_check(struct ready_check *check)
{
    struct cmd_check *cmd = check->state;
    tail_free(cmd->output);
    free(cmd);
}

const struct ready_kind ready_cmd_kind = {
    .name = "cmd",
    .value_name = "SHELL",
    .validate = validate,
    .open = open_check,
    .watch = watch,
    .look = look,
    .reaped = reaped,
    .stop = stop,
    .close = close_check,
};
