#include "bridge/sandbox/local.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/sandbox/runner/become.h"
#include "helper/base/remove_tree.h"

int local_files_create(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", sandbox->folder, sandbox->name);
    sandbox_set(sandbox, "path", path);
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_from_errno(error, "cannot make the folder %s", path);
    return 0;
}

int local_files_destroy(struct sandbox *sandbox, struct error *error)
{
    const char *path = sandbox_get(sandbox, "path");
    struct removal_failure trouble = {0};
    if (!path || !strstr(path, sandbox->name) || remove_tree(path, &trouble))
        return 0;
    AUTO_FREE char *obstacle = trouble.obstacle;
    return error_set(error, trouble.failure, "cannot remove %s: %s", obstacle,
                     strerror(trouble.failure));
}

enum sandbox_presence local_files_look(struct sandbox *sandbox, struct error *why)
{
    const char *path = sandbox_get(sandbox, "path");
    struct stat status;
    if (path && lstat(path, &status) == 0) {
        error_set(why, EEXIST, "%s is there", path);
        return SANDBOX_THERE;
    }
    if (!path || errno == ENOENT)
        return SANDBOX_GONE;
    error_from_errno(why, "cannot look for %s", path);
    return SANDBOX_UNKNOWN;
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    (void)settings;
    (void)error;
    buf_add_text(found, "runs commands on this machine, and needs nothing");
    return 0;
}

/* A sandbox of the run's own is nothing but its processes, so there is nothing to write down. */
static int create(struct sandbox *sandbox, struct error *error)
{
    sandbox->scratch = sandbox->folder;
    sandbox->default_directory = sandbox->files ? sandbox_get(sandbox->files, "path") : NULL;
    return sandbox->role == SANDBOX_FILES ? local_files_create(sandbox, error) : 0;
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    return become_command(command, NULL, sandbox->default_directory, error);
}

const struct sandbox_backend local_backend = {
    .name = "local",
    .options = "persist user drop-caps no-new-privs clear-env tmpdir keep-fd memory pids cpus "
               "cpuset cpu-time keep-process private publish tty",
    .is_local = true,
    .check = check,
    .create = create,
    .exec = exec,
    .destroy = local_files_destroy,
    .look = local_files_look,
};
