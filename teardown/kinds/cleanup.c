#include "teardown/kinds/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/remove_tree.h"
#include "helper/base/safe_path.h"
#include "helper/mask/names.h"
#include "helper/tree/bounded_command.h"
#include "teardown/journal/origin.h"
#include "teardown/kinds/cleanup_environment.h"
#include "teardown/kinds/directory.h"
#include "teardown/kinds/private.h"

#define OUTPUT_KEPT 16384

struct cleanup {
    const struct holding *holding;
    const struct release_context *context;
    char *shell;
    const char *directory;
    struct step_environment environment;
    bool succeeded;
};

int cleanup_record(struct journal *journal, size_t position, const char *shell,
                   const struct texts *environment, usec_t timeout, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    struct stat status;
    if (!directory || fstatat(AT_FDCWD, "", &status, AT_EMPTY_PATH) < 0)
        return error_from_errno(error, "--cleanup needs the current directory");
    AUTO_FREE char *key = text_format("%06zu", position + 1);
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, cleanup_kind.name, key, "cleanup");
    AUTO_FREE char *gapped = cleanup_environment_take_out(shell, environment, journal->secrets);
    record_add_text(&record, gapped ? "shell_with_gaps" : "shell", gapped ? gapped : shell);
    record_add(&record, "directory", directory);
    record_add_number(&record, "directory_owner", status.st_uid);
    record_add_number(&record, "patience_us", timeout);
    cleanup_environment_record(&record, environment, journal->secrets);
    return journal_append(journal, &record, JOURNAL_DURABLE, error);
}

static void *open_cleanup(const struct holding *holding, const struct release_context *context)
{
    struct cleanup *cleanup = memory_new(sizeof *cleanup);
    *cleanup = (struct cleanup){.holding = holding,
                                .context = context,
                                .shell = text_copy(holding_get(holding, "shell")),
                                .directory = holding_get(holding, "directory")};
    cleanup_environment_restore(holding->count ? holding->records[0] : NULL, &cleanup->environment);
    const char *gapped = holding_get(holding, "shell_with_gaps");
    if (gapped)
        text_replace(&cleanup->shell, cleanup_environment_put_back(gapped, &cleanup->environment));
    if (context->secrets && !context->tree)
        secrets_add_guesses(context->secrets, &cleanup->environment.named);
    environment_set(&cleanup->environment.settings, "CUSTODY_RUN", context->run);
    return cleanup;
}

static void close_cleanup(void *self)
{
    struct cleanup *cleanup = self;
    cleanup_environment_free(&cleanup->environment);
    free(cleanup->shell);
    free(cleanup);
}

/* To be freed. Not even --force runs a step with another text than the run's. */
static char *why_no_step(const struct cleanup *cleanup)
{
    char *doubt = holding_get(cleanup->holding, "shell_with_gaps")
                      ? cleanup_environment_doubt(&cleanup->environment, false)
                      : NULL;
    return doubt ? doubt : text_copy("the journal does not say what to run");
}

/* Why the step might do something else than it would have in the run; NULL, or to be freed. */
static char *doubt_about(const struct cleanup *cleanup)
{
    const struct release_context *context = cleanup->context;
    if (!context->namespaces && private_lost_mounts(context->journal, context->tree != NULL))
        return text_copy("the run's private mounts are gone, so the step would see the folders "
                         "that they covered");
    return cleanup_environment_doubt(&cleanup->environment, true);
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    (void)known;
    const struct cleanup *cleanup = self;
    if (cleanup->succeeded)
        return LOOK_DONE;
    const struct release_context *context = cleanup->context;
    AUTO_FREE char *id =
        text_format("%s/%ld", context->run, strtol(cleanup->holding->key, NULL, 10));
    struct resource *resource = resources_add(found, RESOURCE_REMAINING, "cleanup", id, NULL);
    resource->routine = true;
    if (!cleanup->shell || !cleanup->directory)
        resource->detail = why_no_step(cleanup);
    else if (context->occasion == RELEASE_INNER)
        resource->detail = text_copy("only `custody sweep` runs an inner run's --cleanup again");
    else if (!context->tree && origin_of(journal_header(context->journal)) == ORIGIN_OTHER_HOST)
        resource->detail = text_copy("the run was on another host; sweep there");
    else if (!context->force && (resource->detail = doubt_about(cleanup)))
        resource->remedy = release_sweep_command(context, true);
    return resource->detail ? LOOK_FAILED : LOOK_DONE;
}

/* A step's paths are relative to its directory, so it must not run in one that another user has put
 * there. */
static int open_directory(const struct cleanup *cleanup, struct error *error)
{
    struct stat opened;
    struct stat here;
    AUTO_FREE char *contents = TEXT_JOIN(cleanup->directory, "/");
    if (!cleanup->context->tree && private_outer_hides(cleanup->context->journal, contents))
        return error_set(error, ENOENT, "the directory %s was private to an outer run",
                         cleanup->directory);
    AUTO_CLOSE int fd = safe_path_folder(cleanup->directory);
    if (fd < 0 || fstat(fd, &opened) < 0 || faccessat(fd, ".", X_OK, 0) < 0) {
        int code = fd < 0 ? -fd : errno;
        return error_set(error, code, "cannot enter the directory %s: %s", cleanup->directory,
                         safe_path_strerror(code));
    }
    int64_t owner = record_number(cleanup->holding->records[0], "directory_owner", opened.st_uid);
    bool never_left = cleanup->context->tree && stat(".", &here) == 0 &&
                      here.st_dev == opened.st_dev && here.st_ino == opened.st_ino;
    if (!never_left && opened.st_uid != owner && !safe_path_trusts(opened.st_uid))
        return error_set(error, EPERM, "the directory %s now belongs to another user",
                         cleanup->directory);
    return fd_take(&fd);
}

/* The run's --tmpdir goes even if a step fails. Returns its path if it was made anew for a retry.
 */
static const char *restore_tmpdir(const struct cleanup *cleanup)
{
    const char *path = environment_get(&cleanup->environment.settings, "TMPDIR");
    const char *name = path ? strrchr(path, '/') : NULL;
    return name && strstr(name, cleanup->context->run) && directory_make(path, NULL) == 0 ? path
                                                                                          : NULL;
}

static int remove_tmpdir(const char *path, struct error *error)
{
    struct removal_failure trouble = {0};
    int result = remove_tree(path, &trouble)
                     ? 0
                     : error_set(error, EIO, "cannot remove %s", trouble.obstacle);
    free(trouble.obstacle);
    return result;
}

/* A sweep masks all that it has just given to the step as a secret, and then its own. */
static void show_output(const struct cleanup *cleanup, struct tail *output)
{
    const struct release_context *context = cleanup->context;
    const struct texts *values = &cleanup->environment.secrets;
    struct secrets *given = secrets_new();
    struct error ignored;
    for (size_t i = 0; i < values->count; i++)
        secrets_add(given, values->items[i], strlen(values->items[i]), &ignored);
    AUTO_BUF text = {0};
    tail_render(output, context->tree ? context->secrets : given, &text);
    mask_secrets(context->tree ? NULL : context->secrets, buf_text(&text), text.length,
                 context->output);
    secrets_free(given);
}

/* In the run's own namespaces while they last, and afterwards in new ones. */
static int run_in_namespaces(const struct release_context *context, struct bounded_command step,
                             struct error *error)
{
    AUTO_PRIVATE *recreated = NULL;
    if (!context->namespaces && private_recreate(context->journal, context->tree != NULL,
                                                 step.directory_fd, &recreated, error) < 0)
        return -error->code;
    step.namespaces = recreated ? recreated : context->namespaces;
    /* A mount namespace has its own descriptor of the directory. */
    if (private_fd(step.namespaces, PRIVATE_FD_DIRECTORY) >= 0)
        step.directory = NULL;
    return bounded_command_run(&step, error);
}

static void run_step(void *self, struct resource *const *resources, size_t count)
{
    (void)count;
    struct cleanup *cleanup = self;
    const struct release_context *context = cleanup->context;
    /* If this process is killed the step goes on, and a sweep must wait for it. A sweep has the
     * claim already; a live run's own descriptor would keep the run looking alive. */
    AUTO_JOURNAL claim = JOURNAL_CLOSED;
    if (context->tree && journal_open(&claim, context->journal->directory, context->run, NULL) == 0)
        journal_hold(&claim);
    struct error error;
    AUTO_CLOSE int directory_fd = open_directory(cleanup, &error);
    AUTO_FREE char *directory = text_format("/proc/self/fd/%d", directory_fd);
    struct bounded_command step = {
        .argv = (char *[]){"/bin/sh", "-eu", "-c", "--", cleanup->shell, NULL},
        .environment = &cleanup->environment.settings,
        .directory = directory,
        .directory_fd = directory_fd,
        .timeout = record_number(cleanup->holding->records[0], "patience_us", 30 * SECOND),
        .output = tail_new(OUTPUT_KEPT),
        .kept_fd = context->tree ? claim.fd : context->journal->fd,
    };
    const char *tmpdir = restore_tmpdir(cleanup);
    cleanup->succeeded = directory_fd >= 0 && run_in_namespaces(context, step, &error) == 0;
    if (tmpdir && remove_tmpdir(tmpdir, &error) < 0)
        cleanup->succeeded = false;
    if (!cleanup->succeeded)
        text_replace(&resources[0]->detail, text_format("--cleanup failed: %s", error.text));
    show_output(cleanup, step.output);
    tail_free(step.output);
}

const struct resource_kind cleanup_kind = {
    .name = "cleanup",
    .outside = true,
    .once = true,
    .open = open_cleanup,
    .look = look,
    .remove = run_step,
    .close = close_cleanup,
};
