#include "bridge/sandbox/apptainer/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/apptainer/program.h"
#include "bridge/sandbox/apptainer/words.h"
#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/cgroup/cgroup.h"
#include "helper/process/signals.h"
#include "helper/tree/spawn.h"

#define CANCELLED ".cancelled"

/* Apptainer would evaluate variables that it was given. The shell reads a whole block before it
 * runs any of it, so the script can empty its own file, which also shows that it began. It
 * looks for a cancel only once it is marked, and a cancel says so before it scans. */
static int write_script(const char *path, const struct sandbox_command *command,
                        struct error *error)
{
    AUTO_BUF script = {0};
    AUTO_TEXTS words = {0};
    buf_format(&script,
               "{ true >\"$0\"; ulimit -S -m %lld\n"
               "[ ! -e \"$0" CANCELLED "\" ] || { read -r status <\"$0" CANCELLED
               "\"; exit $status; }\n",
               (long long)command->command_tag);
    if (exports_add(&script, command->environment, error) < 0)
        return -EINVAL;
    shell_wrap(command, &words);
    buf_add_text(&script, "exec");
    exports_add_words(&script, &words);
    buf_add_text(&script, "\n}\n");
    int result = file_replace(path, script.data, script.length, PRIVATE_FILE);
    return result < 0 ? error_set(error, -result, "cannot write %s: %s", path, strerror(-result))
                      : 0;
}

static char *script_path(const char *folder, int64_t command_tag)
{
    return text_format("%s/command-%lld", folder, (long long)command_tag);
}

/* What a command leaves in a shared instance must not die with the run's cgroup. Returns the one
 * above that, or -1 if there is no need. */
static int open_outer_cgroup(const struct sandbox *sandbox)
{
    struct cgroup_location place = {0};
    if (sandbox->role != SANDBOX_SHARED || cgroup_locate(&place, &(struct error){0}) < 0)
        return -1;
    AUTO_FREE char *own = text_format("/custody-%s", sandbox->run);
    AUTO_FREE char *outer =
        text_equal(strrchr(place.path, '/'), own) ? path_parent(place.path) : NULL;
    cgroup_location_free(&place);
    return outer ? open(outer, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

int apptainer_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                   struct error *error)
{
    AUTO_FREE char *inside = script_path(APPTAINER_SCRATCH, command->command_tag);
    AUTO_FREE char *outside = script_path(apptainer_folder(sandbox), command->command_tag);
    if (write_script(outside, command, error) < 0)
        return -EIO;
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    texts_add(&argv, sandbox_get(sandbox, "program"));
    apptainer_words_to_run(sandbox, "/bin/sh", inside, &argv);
    apptainer_environment(sandbox, &environment);
    AUTO_CLOSE int cgroup = open_outer_cgroup(sandbox);
    pid_t child = 0;
    int status = 0;
    struct spawn spawn = {.argv = argv.items,
                          .environment = &environment,
                          .terminal = -1,
                          .cgroup = cgroup,
                          .pid = &child};
    if (spawn_start(&spawn, error) != SPAWN_STARTED)
        return -ECHILD;
    waitpid(child, &status, 0);
    char unread[2];
    bool never_began = file_peek(AT_FDCWD, outside, unread, sizeof unread) > 0;
    unlink(outside);
    if (never_began && !WIFSIGNALED(status))
        return error_set(error, EIO, "apptainer could not run a command in %s", sandbox->name);
    return shell_status(status);
}

/* For a command that Apptainer is still starting, which no scan can find yet. */
static void forestall(const char *folder, int64_t command_tag, int signal)
{
    AUTO_FREE char *script = script_path(folder, command_tag);
    AUTO_FREE char *path = text_format("%s" CANCELLED, script);
    AUTO_FREE char *status = text_format("%d\n", 128 + signal);
    file_replace(path, status, strlen(status), PRIVATE_FILE);
    /* Unread, it would keep the command's variables in a folder that may stay. */
    if (signal == SIGKILL)
        unlink(script);
}

/* An instance's processes show in this machine's /proc, so the scan need not enter it. */
enum sandbox_presence apptainer_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                       struct error *error)
{
    if (apptainer_folder(sandbox) && (signal == SIGKILL || signals_ask_to_end(signal)))
        forestall(apptainer_folder(sandbox), command_tag, signal);
    AUTO_FREE char *script = shell_kill_script(command_tag, command_tag, signal);
    AUTO_BUF left = {0};
    if (apptainer_ask(sandbox, script, &left, error) == 0) {
        error_set(error, 0, "a scan found none of its processes, but a scan can miss one");
        return SANDBOX_SAID_GONE;
    }
    if (left.length == 0)
        return SANDBOX_UNKNOWN;
    error_set(error, EBUSY, "still running: %.*s", (int)strcspn(left.data, "\n"), left.data);
    return SANDBOX_THERE;
}
