#include "supervisor/attach/docker_watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/docker/shim.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "supervisor/attach/docker.h"
#include "teardown/kinds/docker/watch.h"
#include "teardown/kinds/docker/watcher.h"

/* The watcher has deadlines of its own. This is for one that has been stopped. */
#define WATCHER_TIMEOUT (45 * SECOND)

int docker_watching_open(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    if (options->docker_shared || options->command == COMMAND_AGENTENV)
        return 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, relaying_of(run)->watching.control) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    relaying_of(run)->watching.is_open = true;
    relaying_of(run)->watching.wake = eventfd(0, EFD_CLOEXEC);
    if (relaying_of(run)->watching.wake < 0)
        return error_from_errno(error, "cannot make an eventfd");
    return 0;
}

static void watch(const struct run *run)
{
    int control = relaying_of(run)->watching.control[1];
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (journal_open(&journal, run->journal.directory, run->journal.run, NULL) < 0)
        _exit(EXIT_FAILURE);
    int wake = relaying_of(run)->watching.wake;
    int kept[] = {control, wake, journal.fd, journal.directory_fd};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    char go;
    if (fd_read(control, &go, 1) != 1)
        return;

    /* If either of the two dies, the run's processes are still below the other. */
    struct processes roots = {0};
    struct process root;
    if (process_read(run->front, &root) == 0)
        processes_add(&roots, &root);
    if (process_read(run->shared->keeper, &root) == 0)
        processes_add(&roots, &root);
    journal_read(&journal);
    docker_watcher_serve(&journal, &roots, control, wake);
    processes_free(&roots);
}

void docker_watching_start(const struct run *run)
{
    pid_t relay = getpid();
    if (!relaying_of(run)->watching.is_open || fork() != 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != relay)
        _exit(EXIT_FAILURE);
    watch(run);
    /* The relay ends it. A relay that is still starting would miss its exit, and never reap it. */
    close(relaying_of(run)->watching.control[1]);
    for (;;)
        pause();
}

void docker_watching_close_inherited(struct run *run)
{
    fd_close(&relaying_of(run)->watching.wake);
    if (relaying_of(run)->watching.is_open)
        fd_close(&relaying_of(run)->watching.control[1]);
}

static char *find_shim(const struct options *options)
{
    AUTO_TEXTS environment = {0};
    environment_set(&environment, "PATH", getenv("PATH"));
    for (size_t i = 0; i < options->settings.count; i++)
        environment_apply(&environment, options->settings.items[i]);
    return shim_find(environment_get(&environment, "PATH"));
}

/* If the watcher has died, the release finds its records missing, and doubts accordingly. */
static void ask_watcher(const struct run *run)
{
    int control = relaying_of(run)->watching.control[0];
    char done;
    if (send(control, "", 1, MSG_NOSIGNAL) == 1 &&
        fd_wait(control, POLLIN, clock_after(WATCHER_TIMEOUT)))
        fd_read(control, &done, 1);
}

static int docker_watching_begin(struct run *run, struct error *error)
{
    if (!relaying_of(run)->watching.is_open)
        return 0;
    struct journal *journal = &run->journal;
    AUTO_FREE char *shim = find_shim(run->options);
    int result = 0;
    if (shim && run->privileges.changes_user)
        result = docker_watch_record_obstacle(
            journal, shim, "it is Podman, and the --user has a storage of their own", error);
    else if (shim)
        result = docker_watch_record(journal, shim, error);
    if (result == 0 && !journal_last(journal, "docker_redirected"))
        result = docker_watch_record(journal, NULL, error);
    if (result < 0)
        return result;
    ask_watcher(run);
    if (shim || journal_last(journal, "watched_engine"))
        journal_sync(journal);
    return 0;
}

void docker_watching_finish(struct run *run)
{
    if (!relaying_of(run)->watching.is_open)
        return;
    fd_close(&relaying_of(run)->watching.control[1]);
    if (run->shared->command.pid > 0 && tree_is_empty(&run->tree))
        ask_watcher(run);
    fd_close(&relaying_of(run)->watching.control[0]);
    relaying_of(run)->watching.is_open = false;
}

static bool applies(const struct options *options)
{
    return options->docker;
}

const struct attachment docker_watch_attachment = {
    .applies = applies,
    .prepare = docker_watching_begin,
};
