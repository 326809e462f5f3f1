#include "supervisor/attach/hook_run.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/mask/names.h"
#include "supervisor/attach/tmpdir.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/ready/free_port.h"
#include "supervisor/run/streams.h"

static void add_all(struct texts *to, const struct texts *from)
{
    for (size_t i = 0; i < from->count; i++)
        texts_add(to, from->items[i]);
}

/* A setup is for all of the trial's runs, so it does not get the folders of the first. */
static void inherit_surroundings(const struct hook_job *job, struct options *options)
{
    const struct options *trial = job->trial->options;
    options->tmpdir = job->is_setup;
    if (!job->is_setup)
        tmpdir_export(job->trial, &options->settings);
    add_all(&options->settings, &trial->settings);
    if (!job->is_setup)
        outputs_export(job->trial, &options->settings);
    free_port_export(job->trial, &options->settings);
    for (size_t i = 0; i < trial->kept_fds.count; i++)
        numbers_add(&options->kept_fds, trial->kept_fds.items[i]);
    if (!options_apply_inside(trial)) {
        options->directory = text_copy(trial->directory);
        options->clear_environment = trial->clear_environment;
        options->user = text_copy(trial->user);
        options->dropped_capabilities = text_copy(trial->dropped_capabilities);
        options->no_new_privileges = trial->no_new_privileges;
    }
}

/* The limits on memory, processes and CPU are for the command that is measured. */
static void inherit_supervision(const struct run *run, struct options *options)
{
    const struct options *trial = run->options;
    options->timeout = trial->timeout;
    options->grace = usec_min(trial->grace, PLAIN_GRACE);
    options->linger = trial->linger;
    options->containment = trial->containment;
    options->require_proof = trial->require_proof;
    options->docker = trial->docker;
    options->docker_shared = trial->docker_shared;
    add_all(&options->docker_keeps, &trial->docker_keeps);
    add_all(&options->kept_processes, &trial->kept_processes);
    add_all(&options->secrets, &run->secret_values);
    add_all(&options->unredacted, &trial->unredacted);
}

static int choose_options(const struct hook_job *job, struct options *options, struct error *error)
{
    options_init(options, COMMAND_RUN);
    texts_split(&options->arguments, "/bin/sh -c --", " ");
    texts_add(&options->arguments, job->shell);
    inherit_surroundings(job, options);
    inherit_supervision(job->trial, options);
    free_port_fill_inner(job->trial, options);
    return run_complete_options(options, error);
}

/* The batch has given the warnings already. */
static void share_secrets(struct run *run, const struct texts *warnings)
{
    (void)warnings;
    const struct hook_job *job = run->reporter_context;
    secrets_add_guesses(run->secrets, &job->trial->guessed_values);
}

static void refuse(struct hook_result *result, int status, const struct error *error)
{
    error_set(&result->problem, error->code, "could not start: %s", error->text);
    result->status = status;
    result->is_known = true;
}

static void report_refused(struct run *run, const struct error *error)
{
    const struct hook_job *job = run->reporter_context;
    refuse(job->result, EXIT_USAGE, error);
}

static void report_released(struct run *run, const char *facts, const struct outcome *outcome)
{
    (void)facts;
    const struct shared_state *shared = run->shared;
    struct hook_result *result = ((struct hook_job *)run->reporter_context)->result;
    enum ending ending = shared->life.ending;
    error_set(&result->said, 0, "%s", buf_text(&run->said));
    if (run->took_over || ending == ENDING_SIGNAL)
        return;
    if (shared->start_failure)
        refuse(result, shared->start_failure, &run->start_error);
    else if (!outcome->verified)
        error_set(&result->problem, EBUSY, "left something that could not be removed");
    else if (ending == ENDING_TIMEOUT)
        error_set(&result->problem, ETIMEDOUT, "timed out after %gs",
                  (double)run->timeout / SECOND);
    else if (shared->cut_off.text[0])
        error_set(&result->problem, ETIMEDOUT, "left %s unfinished", shared->cut_off.text);
    else
        error_set(&result->problem, ECHILD, "exited with status %d", shared->exit_status);
    result->status = shared->exit_status;
    result->is_known = true;
}

static const struct reporter hook_reporter = {
    .warn = share_secrets,
    .refused = report_refused,
    .released = report_released,
    .message = streams_keep_message,
};

static int init_child(const struct hook_job *job, struct error *error)
{
    const struct numbers *kept = &job->trial->options->kept_fds;
    setsid();
    if (dup2(job->output, STDOUT_FILENO) < 0 || dup2(job->output, STDERR_FILENO) < 0 ||
        setenv("CUSTODY_RUN", job->trial->journal.run, true) < 0)
        return error_from_errno(error, "cannot set its process up");
    /* Like TMPDIR, the namespaces are one run's, and so not for a setup. */
    const struct private_namespaces *namespaces = job->is_setup ? NULL : job->trial->namespaces;
    if (private_enter(namespaces, error) < 0 || private_drop_capabilities(namespaces, error) < 0)
        return -EPERM;
    fd_close_others(kept->items, kept->count, true);
    return 0;
}

void hook_run(struct hook_job *job)
{
    struct options options;
    struct error error;
    if (choose_options(job, &options, &error) == 0 && init_child(job, &error) == 0)
        _exit(run_supervise(&options, &(struct caller){&hook_reporter, job, .channel = -1}));
    refuse(job->result, EXIT_USAGE, &error);
    _exit(EXIT_USAGE);
}
