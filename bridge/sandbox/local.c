#include "bridge/sandbox/local.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/remove_tree.h"
#include "helper/tree/spawn.h"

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
    return sandbox->role == SANDBOX_FILES ? local_files_create(sandbox, error) : 0;
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    const char *workspace = sandbox->files ? sandbox_get(sandbox->files, "path") : NULL;
    const char *steps[] = {workspace, command->directory};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] && chdir(steps[i]) < 0)
            return error_from_errno(error, "cannot enter the directory %s", steps[i]);
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    AUTO_FREE char *here = workspace || command->directory ? getcwd(NULL, 0) : NULL;
    if (here && getenv("PWD"))
        environment_set(&environment, "PWD", here);
    for (size_t i = 0; i < command->environment->count; i++)
        environment_apply(&environment, command->environment->items[i]);

    struct spawn spawn = {.argv = command->argv, .environment = &environment, .keep_ignored = true};
    enum spawn_result result = spawn_execute(&spawn, error);
    struct sandbox progress_fd = {.progress_fd = STDERR_FILENO};
    sandbox_tell(&progress_fd, "%s", error->text);
    return result == SPAWN_NOT_FOUND ? 127 : 126;
}

const struct sandbox_backend local_backend = {
    .name = "local",
    .options = "persist user drop-caps no-new-privs clear-env tmpdir keep-fd memory pids cpus "
               "cpuset cpu-time keep-process publish",
    .is_local = true,
    .check = check,
    .create = create,
    .exec = exec,
    .destroy = local_files_destroy,
    .look = local_files_look,
};
