#include "supervisor/sandbox/outputs.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "supervisor/outputs/artifacts.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/outputs/metrics.h"
#include "supervisor/sandbox/session.h"

#define REMOVAL_TIMEOUT (60 * SECOND)

/* Keeps what a sandbox sends within the bounds of what could be kept. */
struct quota {
    struct outputs_report *report;
    int64_t room;
    size_t entries;
};

bool sandbox_outputs_are_wanted(const struct options *options)
{
    return options->has_outputs && !options->backend->is_local;
}

/* The folder is hidden, so that a command that empties /tmp spares it. */
static int copy_below(struct driver *driver, struct copy *copy, const char *base,
                      struct error *error)
{
    text_replace(&copy->there, TEXT_JOIN(base, "/.custody-outputs-", driver->sandbox.run));
    driver->copies_begun++;
    return copy_run(copy, error);
}

int sandbox_outputs_in(struct driver *driver, struct copy *copy, struct error *error)
{
    const struct sandbox *sandbox = &driver->sandbox;
    bool shares_tmp = sandbox->backend->shares_tmp;
    copy->here = text_copy(outputs_folder(driver->run));
    copy->deadline = clock_after(COPY_OUT_TIMEOUT);
    int result = copy_below(driver, copy, shares_tmp ? sandbox->scratch : "/tmp", error);
    /* A small image may have no /tmp. */
    if ((result == -EACCES || result == -EROFS) && !shares_tmp)
        result = copy_below(driver, copy, "/dev/shm", error);
    outputs_set_variables(copy->there, &driver->environment);
    if (result == 0)
        driver->outputs = text_copy(copy->there);
    else if (result != -SANDBOX_LOST)
        driver->run->shared->driver.outputs.unavailable = *error;
    return result == -SANDBOX_LOST ? result : 0;
}

/* Returns the errno for artifacts_leave_out(), or 0. */
static int find_objection(struct quota *quota, const char *path, const struct tar_entry *entry)
{
    if (++quota->entries > ARTIFACTS_MAX_ENTRIES + 1)
        return E2BIG;
    /* The first name of a file that has several may be among those left out. */
    if (entry->type == TAR_SYMLINK ||
        (entry->type == TAR_HARD_LINK && quota->report->left_out.code))
        return ELOOP;
    if (!*path && entry->type != TAR_FOLDER)
        return ENOTDIR;
    return entry->size > quota->room ? EFBIG : 0;
}

static bool admits_artifact(struct quota *quota, const char *path, const struct tar_entry *entry)
{
    int code = find_objection(quota, path, entry);
    if (code)
        artifacts_leave_out(&quota->report->left_out, path, code);
    else
        quota->room -= entry->size;
    return code == 0;
}

static bool admits(void *context, const char *path, const struct tar_entry *entry)
{
    struct quota *quota = context;
    const char *artifact = text_after(path, OUTPUTS_ARTIFACTS);
    if (artifact && (!*artifact || *artifact == '/'))
        return admits_artifact(quota, artifact, entry);
    if (!text_equal(path, OUTPUTS_METRICS))
        return false;
    if (entry->size > METRICS_MAX_BYTES)
        metrics_refuse_size(&quota->report->problem);
    return entry->size <= METRICS_MAX_BYTES;
}

/* A session takes over the process that runs it, so it gets one of its own. */
static void remove_inside(struct driver *driver, char *path)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    int64_t tag = driver->command.command_tag + SANDBOX_TAGS_PER_RUN - ++driver->copies_begun;
    pid_t child = child_call_fork(&call, &(struct error){0});
    if (child == 0) {
        struct sandbox_command command = {.argv = (char *[]){"rm", "-rf", "--", path, NULL},
                                          .environment = &(struct texts){0},
                                          .directory = "/",
                                          .command_tag = tag};
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        session_run(&(struct session){.driver = driver, .command = &command, .link = -1});
        child_call_reply(&call, 0, &(struct error){0});
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        fd_wait(call.fd, POLLIN, clock_after(REMOVAL_TIMEOUT));
        child_call_kill(&call, clock_after(REMOVAL_TIMEOUT));
    }
}

static void fetch(const struct run *run, struct copy *copy, const char *path)
{
    struct outputs_report *report = &run->shared->driver.outputs;
    struct quota quota = {report, run->options->batch.artifact_limit, 0};
    struct error error;
    copy->is_outward = true;
    copy->here = text_copy(outputs_folder(run));
    copy->there = TEXT_JOIN(path, "/.");
    int result = copy_open(copy, &error);
    copy->destination.admits = admits;
    copy->destination.context = &quota;
    if (result == 0)
        result = copy_run(copy, &error);
    copy->destination.context = NULL;
    /* A file that cannot be read is left out, and the rest is sent all the same. */
    if (result == -EACCES && !report->left_out.code)
        report->left_out = error;
    else if (result < 0 && result != -EACCES && result != -ENOENT)
        error_set(&report->problem, error.code, "cannot fetch its metrics and artifacts: %s",
                  error.text);
}

void sandbox_outputs_out(struct driver *driver, struct copy *copy)
{
    const struct run *run = driver->run;
    enum ending ending = run->shared->life.ending;
    /* An interrupted trial has no result. */
    if (ending != ENDING_SIGNAL && ending != ENDING_OWNER)
        fetch(run, copy, driver->outputs);
    if (run->options->reuse || run->options->persist)
        remove_inside(driver, driver->outputs);
}
