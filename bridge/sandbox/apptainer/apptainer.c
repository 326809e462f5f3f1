/* The handle has what program.h puts there, and:
 *
 *     host, boot, space   where its pids mean something
 *     init, starter       "PID START" of its first process, and of that one's parent
 *     path, sources       a shared one's scratch folder, and a digest of what it was made from
 *     reaper              "PID START" of what is starting a shared one, until that is over
 *     log                 one of the two logs that Apptainer never removes */
#include "bridge/sandbox/apptainer/apptainer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/docker/sha256.h"
#include "bridge/sandbox/apptainer/command.h"
#include "bridge/sandbox/apptainer/program.h"
#include "bridge/sandbox/apptainer/words.h"
#include "bridge/sandbox/local.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/file.h"
#include "helper/process/process.h"

#define STOP_TIMEOUT (10 * SECOND)
#define IMAGE_URL_MARK "://"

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

static bool note_process(struct sandbox *sandbox, const char *name, int64_t pid,
                         struct process *process)
{
    if (pid <= 1 || process_read((pid_t)pid, process) < 0)
        return false;
    AUTO_FREE char *identity = text_format("%d %lld", process->pid, (long long)process->start);
    sandbox_set(sandbox, name, identity);
    return true;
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
        if (!note_process(sandbox, processes[i], pid, &process))
            return error_set(error, ESRCH, "apptainer: the instance ended as soon as it started");
        pid = process.parent;
    }
    sandbox_set(sandbox, "log", json_text(json_get(instance, "logErrPath")));
    return sandbox->record(sandbox, error);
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

static int destroy(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_destroy(sandbox, error);
    if (check_place(sandbox, error) < 0)
        return -EXDEV;
    struct process process;
    if (find_process(sandbox, "minder", &process) == 0)
        process_wait(&process, clock_after(STOP_TIMEOUT));
    AUTO_BUF said = {0};
    int result = apptainer_ask(sandbox, apptainer_stop_script, &said, error);
    /* The starter gets its time, since it removes the instance's cgroup and mounts. */
    if (find_process(sandbox, "init", &process) == 0)
        process_signal(&process, SIGKILL);
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        if (find_process(sandbox, processes[i], &process) == 0 &&
            !process_wait(&process, clock_after(STOP_TIMEOUT)) &&
            process_signal(&process, SIGKILL) == 0)
            process_wait(&process, clock_after(SECOND));
    remove_logs(sandbox);
    return result < 0 ? result : local_files_destroy(sandbox, error);
}

static enum sandbox_presence look(struct sandbox *sandbox, struct error *why)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_look(sandbox, why);
    if (check_place(sandbox, why) < 0)
        return SANDBOX_UNKNOWN;
    static const char *const recorded[] = {"minder", "init", "starter"};
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        struct process process;
        int result = find_process(sandbox, recorded[i], &process);
        if (result == -ESRCH)
            continue;
        error_set(why, EBUSY, "its %s process %s", recorded[i],
                  result == 0 ? "is running" : "cannot be looked at");
        return result == 0 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    }
    AUTO_JSON *listing = NULL;
    const struct json *instance;
    if (apptainer_list(sandbox, &listing, &instance, why) < 0)
        return SANDBOX_UNKNOWN;
    const char *log = sandbox_get(sandbox, "log");
    if (instance || (log && access(log, F_OK) == 0)) {
        error_set(why, instance ? EEXIST : ENOTEMPTY, "%s is there",
                  instance ? "the instance" : log);
        return SANDBOX_THERE;
    }
    error_set(why, 0, "it is not listed, and none of its recorded processes is running");
    return local_files_look(sandbox, why);
}

/* Nothing but a failed start shows that an image has no shell for its start script. */
static int start_without_shell(const struct sandbox *sandbox, struct error *error)
{
    AUTO_TEXTS words = {0};
    int result = apptainer_words_to_start(sandbox, true, &words, error);
    return result < 0 ? result : apptainer_start(sandbox, &words, error);
}

static int start(struct sandbox *sandbox, struct error *error)
{
    AUTO_TEXTS words = {0};
    if (apptainer_words_to_start(sandbox, false, &words, error) < 0 ||
        apptainer_locate(sandbox, error) < 0)
        return -EINVAL;
    struct place place = find_place();
    sandbox_set(sandbox, "host", place.host);
    sandbox_set(sandbox, "boot", place.boot);
    sandbox_set(sandbox, "space", place.space);
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    const char *path = sandbox_get(sandbox, "path");
    if (path && mkdir(path, 0700) < 0)
        return error_from_errno(error, "cannot make the folder %s", path);
    if (strstr(sandbox->settings->image, IMAGE_URL_MARK))
        sandbox_tell(sandbox, "fetching the image, unless Apptainer has it in its cache");
    int result = apptainer_start(sandbox, &words, error);
    if (result < 0 && strstr(error->text, APPTAINER_START_SCRIPT ": no such file"))
        result = start_without_shell(sandbox, error);
    return result < 0 ? -EIO : note_instance(sandbox, error);
}

/* What is left of an earlier one goes first, since nothing would know of it afterwards. */
static int start_shared(struct sandbox *sandbox, const char *sources, struct error *error)
{
    if (sandbox->handle.count > 0 &&
        (destroy(sandbox, error) < 0 || look(sandbox, error) != SANDBOX_GONE))
        return -EIO;
    texts_free(&sandbox->handle);
    AUTO_FREE char *path = text_format("%s/%s", sandbox->state_folder, sandbox->name);
    sandbox_set(sandbox, "path", path);
    sandbox_set(sandbox, "sources", sources);
    if (!note_process(sandbox, "minder", sandbox->detached_shell->coprocess.reaper_pid,
                      &(struct process){0}))
        return error_set(error, ESRCH, "the process that was to start the instance has ended");
    return start(sandbox, error);
}

static int find_or_start(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *paths = apptainer_sources(sandbox->settings);
    AUTO_FREE char *sources = sha256_hex(paths);
    if (sandbox->handle.count > 0 && check_place(sandbox, error) < 0)
        return error_set(error, EXDEV, "--reuse: %s (use another key)", error->text);
    int result = find_process(sandbox, "init", &(struct process){0});
    if (result == -ESRCH)
        return start_shared(sandbox, sources, error);
    if (result < 0)
        return error_set(error, -result, "cannot look at %s: %s", sandbox->name, strerror(-result));
    if (!text_equal(sandbox_get(sandbox, "sources"), sources))
        return error_set(error, EEXIST,
                         "--reuse: that sandbox has another image, overlays or mounts (use another "
                         "key, or remove it: custody stop %s)",
                         text_after(sandbox->name, "custody-"));
    return 0;
}

static int create(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->role == SANDBOX_FILES)
        return local_files_create(sandbox, error);
    sandbox->scratch = APPTAINER_SCRATCH;
    if (sandbox->role == SANDBOX_OWN)
        return start(sandbox, error) < 0 ? -EIO : apptainer_link(sandbox, error);
    int result = find_or_start(sandbox, error);
    if (result == 0)
        result = apptainer_link(sandbox, error);
    detached_shell_dismiss(sandbox->detached_shell, result == 0);
    return result;
}

static enum sandbox_presence cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error)
{
    return check_place(sandbox, error) < 0 ? SANDBOX_UNKNOWN
                                           : apptainer_cancel(sandbox, command_tag, signal, error);
}

const struct sandbox_backend apptainer_backend = {
    .name = "apptainer",
    .alias = "singularity",
    .options = "image overlay volume mount-cwd cpus cpuset memory pids network persist reuse set "
               "publish tty",
    .uses_folder = true,
    .shares_here = true,
    .check = check,
    .create = create,
    .exec = apptainer_exec,
    .cancel = cancel,
    .destroy = destroy,
    .look = look,
};
