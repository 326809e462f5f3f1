/* The handle has what program.h puts there, and:
 *
 *     host, boot, space   where its pids mean something
 *     init, starter       "PID START" of its first process, and of that one's parent
 *     log                 one of the two logs that Apptainer never removes */
#include "bridge/sandbox/apptainer/apptainer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/apptainer/program.h"
#include "bridge/sandbox/apptainer/words.h"
#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/local.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/file.h"
#include "helper/process.h"
#include "helper/signals.h"
#include "helper/spawn.h"

#define STOP_PATIENCE (10 * SECOND)
#define IMAGE_URL_MARK "://"
#define CANCELLED ".cancelled"

static const char *const processes[] = {"init", "starter"};

struct place {
    char host[256];
    char boot[64];
    char space[64];
};

static struct place find_place(void)
{
    struct place place = {0};
    gethostname(place.host, sizeof place.host - 1);
    file_peek(AT_FDCWD, "/proc/sys/kernel/random/boot_id", place.boot, sizeof place.boot);
    if (readlink("/proc/self/ns/pid", place.space, sizeof place.space - 1) < 0)
        place.space[0] = '\0';
    return place;
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    const char *image = settings->image;
    if (image && !strchr(image, ':') && access(image, R_OK) < 0)
        return error_from_errno(error, "cannot read the --image %s", image);
    struct sandbox sandbox = {.interrupt = -1};
    int result = apptainer_locate(&sandbox, error);
    if (result == 0)
        result = apptainer_ask(&sandbox, "\"$0\" --version", found, error);
    if (result == 0)
        buf_resize(found, strcspn(found->data, "\n"));
    texts_free(&sandbox.handle);
    return result;
}

static int note_instance(struct sandbox *sandbox, struct error *error)
{
    AUTO_JSON *listing = NULL;
    const struct json *instance;
    int64_t pid = 0;
    if (apptainer_list(sandbox, &listing, &instance, error) < 0)
        return -EIO;
    json_integer(json_get(instance, "pid"), &pid);
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        struct process process;
        if (pid <= 1 || process_read((pid_t)pid, &process) < 0)
            return error_set(error, ESRCH, "apptainer: the instance ended as soon as it started");
        AUTO_FREE char *identity = text_format("%d %lld", process.pid, (long long)process.start);
        sandbox_set(sandbox, processes[i], identity);
        pid = process.parent;
    }
    sandbox_set(sandbox, "log", json_text(json_get(instance, "logErrPath")));
    return sandbox->record(sandbox, error);
}

static int create(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_create(sandbox, error);
    AUTO_TEXTS words = {0};
    if (apptainer_words_to_start(sandbox, &words, error) < 0 ||
        apptainer_locate(sandbox, error) < 0)
        return -EINVAL;
    struct place place = find_place();
    sandbox_set(sandbox, "host", place.host);
    sandbox_set(sandbox, "boot", place.boot);
    sandbox_set(sandbox, "space", place.space);
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    if (strstr(sandbox->settings->image, IMAGE_URL_MARK))
        sandbox_tell(sandbox, "fetching the image, unless Apptainer has it in its cache");
    sandbox->scratch = APPTAINER_SCRATCH;
    return apptainer_start(sandbox, &words, error) < 0 ? -EIO : note_instance(sandbox, error);
}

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
               (long long)command->mark);
    if (exports_add(&script, command->environment, error) < 0)
        return -EINVAL;
    shell_wrap(command, &words);
    buf_add_text(&script, "exec");
    exports_add_words(&script, &words);
    buf_add_text(&script, "\n}\n");
    int result = file_replace(path, script.data, script.length);
    return result < 0 ? error_set(error, -result, "cannot write %s: %s", path, strerror(-result))
                      : 0;
}

static char *script_path(const char *folder, int64_t mark)
{
    return text_format("%s/command-%lld", folder, (long long)mark);
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    AUTO_FREE char *inside = script_path(APPTAINER_SCRATCH, command->mark);
    AUTO_FREE char *outside = script_path(sandbox->folder, command->mark);
    if (write_script(outside, command, error) < 0)
        return -EIO;
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    texts_add(&argv, sandbox_get(sandbox, "program"));
    apptainer_words_to_run(sandbox, inside, &argv);
    apptainer_environment(sandbox, &environment);
    pid_t child = 0;
    int status = 0;
    struct spawn spawn = {.argv = argv.items,
                          .environment = &environment,
                          .terminal = -1,
                          .cgroup = -1,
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
static void forestall(const char *folder, int64_t mark, int signal)
{
    AUTO_FREE char *script = script_path(folder, mark);
    AUTO_FREE char *path = text_format("%s" CANCELLED, script);
    AUTO_FREE char *status = text_format("%d\n", 128 + signal);
    file_replace(path, status, strlen(status));
}

/* An instance's processes show in this machine's /proc, so the scan need not enter it. */
static enum sandbox_presence cancel(struct sandbox *sandbox, int64_t mark, int signal,
                                    struct error *error)
{
    if (sandbox->folder && (signal == SIGKILL || signals_ask_to_end(signal)))
        forestall(sandbox->folder, mark, signal);
    AUTO_FREE char *script = shell_kill_script(mark, mark, signal);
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

/* -ESRCH if it has ended, or was never recorded. */
static int find_process(const struct sandbox *sandbox, const char *name, struct process *process)
{
    const char *identity = sandbox_get(sandbox, name);
    if (!identity || !text_equal(sandbox_get(sandbox, "boot"), find_place().boot))
        return -ESRCH;
    char *start;
    pid_t pid = (pid_t)strtol(identity, &start, 10);
    int result = process_find(pid, strtoll(start, NULL, 10), process);
    return result == 0 && !process->alive ? -ESRCH : result;
}

static int check_place(const struct sandbox *sandbox, struct error *error)
{
    struct place here = find_place();
    bool is_here = text_equal(sandbox_get(sandbox, "boot"), here.boot)
                       ? text_equal(sandbox_get(sandbox, "space"), here.space)
                       : text_equal(sandbox_get(sandbox, "host"), here.host);
    return is_here ? 0
                   : error_set(error, EXDEV, "it is on another host or in another PID namespace");
}

static void remove_logs(const struct sandbox *sandbox)
{
    const char *log = sandbox_get(sandbox, "log");
    const char *suffix = log && strstr(log, sandbox->name) ? strrchr(log, '.') : NULL;
    if (!suffix)
        return;
    AUTO_FREE char *other = text_format("%.*s.out", (int)(suffix - log), log);
    unlink(other);
    unlink(log);
}

/* A start that failed leaves logs too, and no listing to name them. */
static const char stop_script[] =
    "\"$0\" --silent instance stop --force \"$1\"\n"
    "for base in \"${APPTAINER_CONFIGDIR:-$HOME/.apptainer}\" "
    "\"${SINGULARITY_CONFIGDIR:-$HOME/.singularity}\"; do\n"
    "  rm -f \"$base\"/instances/logs/*/*/\"$1\".out \"$base\"/instances/logs/*/*/\"$1\".err\n"
    "done";

static int destroy(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_destroy(sandbox, error);
    if (check_place(sandbox, error) < 0)
        return -EXDEV;
    AUTO_BUF said = {0};
    int result = apptainer_ask(sandbox, stop_script, &said, error);
    /* The starter gets its time, since it removes the instance's cgroup and mounts. */
    struct process process;
    if (find_process(sandbox, "init", &process) == 0)
        process_signal(&process, SIGKILL);
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        if (find_process(sandbox, processes[i], &process) == 0 &&
            !process_wait(&process, clock_after(STOP_PATIENCE)) &&
            process_signal(&process, SIGKILL) == 0)
            process_wait(&process, clock_after(SECOND));
    remove_logs(sandbox);
    return result;
}

static enum sandbox_presence look(struct sandbox *sandbox, struct error *why)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_look(sandbox, why);
    if (check_place(sandbox, why) < 0)
        return SANDBOX_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        struct process process;
        int result = find_process(sandbox, processes[i], &process);
        if (result == -ESRCH)
            continue;
        error_set(why, EBUSY, "its %s process %s", processes[i],
                  result == 0 ? "is running" : "cannot be looked at");
        return result == 0 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    }
    AUTO_JSON *listing = NULL;
    const struct json *instance;
    if (apptainer_list(sandbox, &listing, &instance, why) < 0)
        return SANDBOX_UNKNOWN;
    const char *log = sandbox_get(sandbox, "log");
    if (instance || (log && access(log, F_OK) == 0)) {
        error_set(why, EEXIST, "%s is there", instance ? "the instance" : log);
        return SANDBOX_THERE;
    }
    error_set(why, 0, "it is not listed, and none of its recorded processes is running");
    return SANDBOX_GONE;
}

const struct sandbox_backend apptainer_backend = {
    .name = "apptainer",
    .alias = "singularity",
    .options = "image overlay volume mount-cwd cpus memory pids network persist set",
    .check = check,
    .create = create,
    .exec = exec,
    .cancel = cancel,
    .destroy = destroy,
    .look = look,
};
