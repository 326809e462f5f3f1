#include "helper/tree/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/units.h"
#include "helper/cgroup/cgroup.h"
#include "helper/process/clone.h"
#include "helper/process/signals.h"

/* What a child that could not become the command sends back. End of file means that it did. */
struct failure {
    enum spawn_result result;
    struct error error;
};

void spawn_place(struct spawn *spawn, int source, int target)
{
    if (source >= 0) {
        spawn->placed[spawn->placed_count].source = source;
        spawn->placed[spawn->placed_count++].target = target;
    }
}

/* Everything is first lifted above the targets, so that placing one cannot close another. */
static int place_descriptors(const struct spawn *spawn, int *report)
{
    int floor = STDERR_FILENO + 1;
    for (size_t i = 0; i < spawn->placed_count; i++)
        floor = spawn->placed[i].target >= floor ? spawn->placed[i].target + 1 : floor;
    if (*report >= 0 && *report < floor) {
        int lifted_report = fcntl(*report, F_DUPFD_CLOEXEC, floor);
        if (lifted_report < 0)
            return -1;
        *report = lifted_report;
    }

    int lifted[SPAWN_MAX_PLACED];
    for (size_t i = 0; i < spawn->placed_count; i++)
        lifted[i] = fcntl(spawn->placed[i].source, F_DUPFD_CLOEXEC, floor);
    int result = spawn->kept_only ? fd_close_others(spawn->kept, spawn->kept_count, false) : 0;
    if (result < 0) {
        errno = -result;
        return -1;
    }
    for (size_t i = 0; i < spawn->placed_count; i++)
        if (lifted[i] < 0 || dup2(lifted[i], spawn->placed[i].target) < 0)
            return -1;
    return 0;
}

static int prepare(const struct spawn *spawn, int *report, struct error *error)
{
    for (size_t i = 0; i < spawn->cgroup_entry_count; i++)
        if (write(spawn->cgroup_entries[i].fd, "0", 1) < 0 && spawn->cgroup_entries[i].is_needed)
            return error_from_errno(error, "cannot enter the cgroup that holds the run's limits");
    if (spawn->tag)
        process_take_tag(spawn->tag);
    if (setpgid(0, 0) < 0)
        return error_from_errno(error, "cannot make a process group");
    /* Done here and not by the parent, so that the command never sees itself in the background. */
    if (spawn->terminal >= 0)
        tcsetpgrp(spawn->terminal, getpid());
    if (place_descriptors(spawn, report) < 0)
        return error_from_errno(error, "cannot pass descriptors to the command");
    int result = spawn->confine ? spawn->confine(spawn->context, error) : 0;
    if (result == 0 && spawn->directory && chdir(spawn->directory) < 0)
        return error_from_errno(error, "cannot enter the directory %s", spawn->directory);
    return result;
}

/* The child may be in the caller's memory, where it cannot allocate, so the new text is static. */
static void readdress(const struct spawn *spawn, char **environment)
{
    static const char *const names[] = {"LISTEN_PID=", "WATCHDOG_PID="};
    static char settings[COUNT_OF(names)][40];
    for (size_t i = 0; environment[i]; i++) {
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            if (!text_equal(text_after(environment[i], names[j]),
                            number_text(spawn->stands_in_for).text))
                continue;
            stpcpy(stpcpy(settings[j], names[j]), number_text(getpid()).text);
            environment[i] = settings[j];
        }
    }
}

/* A relative path is tried in the command's directory, and then in the caller's. */
static enum spawn_result execute(const struct spawn *spawn, const char *from_caller,
                                 struct error *error)
{
    const char *program = spawn->argv[0];
    if (from_caller && access(program, F_OK) < 0)
        program = from_caller;
    if (environment_get(spawn->environment, "PATH"))
        environ = spawn->environment->items;
    signals_reset(spawn->keep_ignored);
    if (spawn->began)
        *spawn->began = clock_now();
    execvpe(program, spawn->argv, spawn->environment->items);

    int code = errno;
    bool has_slash = strchr(program, '/') != NULL;
    if (code == ENOENT && !has_slash)
        error_set(error, code, "cannot run %s: command not found on PATH", spawn->argv[0]);
    else if (code == ENOENT && access(program, F_OK) == 0)
        error_set(error, code, "cannot run %s: its interpreter was not found", spawn->argv[0]);
    else
        error_set(error, code, "cannot run %s: %s", spawn->argv[0], strerror(code));
    return code == ENOENT ? SPAWN_NOT_FOUND : SPAWN_NOT_EXECUTABLE;
}

enum spawn_result spawn_execute(const struct spawn *spawn, struct error *error)
{
    char **own_environment = environ;
    enum spawn_result result = execute(spawn, NULL, error);
    environ = own_environment;
    return result;
}

static enum spawn_result become_command(const struct spawn *spawn, bool in_cgroup, int *report,
                                        struct error *error)
{
    int joined = spawn->cgroup < 0 || in_cgroup ? 0 : file_poke(spawn->cgroup, "cgroup.procs", "0");
    if (joined < 0) {
        error_set(error, -joined, "cannot enter the run's cgroup: %s", strerror(-joined));
        return SPAWN_NO_CGROUP;
    }
    if (!spawn->enter)
        *spawn->pid = getpid();
    if (private_enter(spawn->namespaces, error) < 0 ||
        (spawn->enter && spawn->enter(spawn->context, error) < 0) ||
        private_drop_capabilities(spawn->namespaces, error) < 0)
        return SPAWN_SETUP_FAILED;

    bool is_relative = spawn->directory && spawn->argv[0][0] != '/' && strchr(spawn->argv[0], '/');
    AUTO_FREE char *from_caller = is_relative ? path_absolute(spawn->argv[0]) : NULL;
    if (prepare(spawn, report, error) < 0)
        return SPAWN_SETUP_FAILED;
    if (spawn->stands_in_for)
        readdress(spawn, spawn->environment->items);
    if (spawn->body) {
        cgroup_forget_membership();
        environ = spawn->environment->items;
        close(*report);
        _exit(spawn->body(spawn->body_context));
    }
    return execute(spawn, from_caller, error);
}

struct birth {
    const struct spawn *spawn;
    int report; /* -1 where the child has the parent's memory, and so its `failure` */
    struct failure failure;
};

static void run_child(void *context, bool in_cgroup)
{
    struct birth *birth = context;
    struct failure *failure = &birth->failure;
    failure->result = become_command(birth->spawn, in_cgroup, &birth->report, &failure->error);
    if (birth->report >= 0)
        fd_write_all(birth->report, failure, sizeof *failure);
}

static pid_t start_in_own_memory(const struct clone_plan *plan)
{
    char **own_environment = environ;
    pid_t child = clone_borrowing_memory(plan);
    environ = own_environment;
    return child;
}

/* Returns once the child has become the command, or failed to. */
static pid_t start_child(struct birth *birth, struct error *error)
{
    const struct spawn *spawn = birth->spawn;
    struct clone_plan plan = {.cgroup = spawn->cgroup, .body = run_child, .context = birth};
    bool may_borrow =
        !spawn->enter && !spawn->confine && !spawn->directory && !spawn->body && !spawn->namespaces;
    pid_t child = may_borrow ? start_in_own_memory(&plan) : -1;
    if (child > 0)
        return *spawn->pid = child;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int report = ends[0];
    birth->report = ends[1];
    child = clone_child(&plan);
    fd_close(&birth->report);
    if (child < 0)
        return error_from_errno(error, "cannot start a process");
    if (!spawn->enter)
        *spawn->pid = child;
    fd_read(report, &birth->failure, sizeof birth->failure);
    return child;
}

enum spawn_result spawn_start(const struct spawn *spawn, struct error *error)
{
    /* readdress() replaces items of the environment, so the child is given a copy of the list. */
    size_t count = spawn->environment->count;
    AUTO_FREE char **items = memory_new((count + 1) * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = spawn->environment->items[i];
    struct spawn own = *spawn;
    own.environment = &(struct texts){items, count};
    struct birth birth = {.spawn = &own, .report = -1, .failure.result = SPAWN_STARTED};
    const struct failure *failure = &birth.failure;
    pid_t child = start_child(&birth, error);
    if (child < 0)
        return SPAWN_SETUP_FAILED;
    if (child != *spawn->pid)
        waitpid(child, NULL, 0);
    if (failure->result == SPAWN_STARTED && *spawn->pid > 0)
        return SPAWN_STARTED;

    if (*spawn->pid > 0)
        waitpid(*spawn->pid, NULL, 0);
    *spawn->pid = 0;
    *error = failure->error;
    if (failure->result != SPAWN_STARTED)
        return failure->result;
    error_set(error, ECHILD, "the command's process was killed before it could start");
    return SPAWN_SETUP_FAILED;
}
