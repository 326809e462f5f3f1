#include "supervisor/attach/docker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "bridge/http/curl.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/socket.h"
#include "helper/process/child_call.h"
#include "supervisor/attach/buildx.h"
#include "supervisor/attach/docker_watch.h"
#include "supervisor/attach/redirect.h"
#include "teardown/kinds/directory.h"
#include "teardown/kinds/docker/relayed.h"

#define PROBE_TIMEOUT (8 * SECOND)

/* A relay with nothing under way is gone at once. One that is not, is killed after this. */
#define EXIT_TIMEOUT (250 * MILLISECOND)

static int probe_as_user(const struct run *run, struct error *error)
{
    AUTO_ENDPOINT endpoint = {0};
    struct docker_engine engine = {.endpoint = &endpoint};
    docker_allow(&engine, PROBE_TIMEOUT);
    if (docker_discover(&endpoint, error) < 0 || privileges_apply(&run->privileges, error) < 0)
        return -EPERM;
    return docker_connect(&engine, error);
}

static int check_user(const struct run *run, struct error *error)
{
    if (!run->options->docker || !run->privileges.changes_user)
        return 0;
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    struct error problem = {.text = "it could not be tried"};
    pid_t child = child_call_fork(&call, error);
    if (child < 0)
        return child;
    if (child == 0) {
        child_call_reply(&call, probe_as_user(run, &problem), &problem);
        _exit(EXIT_SUCCESS);
    }
    waitpid(child, NULL, 0);
    if (child_call_result(&call, -ECHILD, &problem) == 0)
        return 0;
    return error_set(
        error, EPERM,
        "--docker would give --user %s an engine that they cannot reach themselves: %s",
        run->options->user, problem.text);
}

int relaying_check(const struct run *run, struct error *error)
{
    if (options_use_docker(run->options) && libcurl_load(error) < 0)
        return -ENOENT;
    return check_user(run, error);
}

/* The folder stays custody's, so that a --user cannot put a link in the socket's place. */
static int make_socket(struct run *run, struct error *error)
{
    struct relaying *relay = &run->relay;
    const struct privileges *privileges = &run->privileges;
    AUTO_FREE char *folder = directory_path_for_sockets(run->journal.run, "docker");
    if (directory_create(&run->journal, folder, error) < 0)
        return -EIO;
    relay->path = text_format("%s" RELAY_SOCKET_NAME, folder);
    relay->listener = socket_listen(relay->path, error);
    if (relay->listener < 0)
        return relay->listener;
    if (privileges->changes_user &&
        (lchown(relay->path, privileges->user, privileges->group) < 0 || chmod(folder, 0711) < 0))
        return error_from_errno(error, "cannot give %s to the --user", relay->path);
    return 0;
}

int relaying_open(struct run *run, struct error *error)
{
    if (!run->options->docker)
        return 0;
    if (make_socket(run, error) < 0 || redirect_open(run, error) < 0 ||
        docker_watching_open(run, error) < 0)
        return -EIO;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, run->relay.control) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    AUTO_FREE char *host = text_format("unix://%s", run->relay.path);
    buildx_prepare(run);
    return docker_relayed_announce(&run->journal, host, error);
}

/* If front and keeper both die, it still hears the creates out; a sweep waits for that. */
static _Noreturn void be_relay(const struct run *run)
{
    const struct relaying *relay = &run->relay;
    struct journal journal = JOURNAL_CLOSED;
    setpgid(0, 0);
    redirect_start(run);
    docker_watching_start(run);
    if (journal_open(&journal, run->journal.directory, run->journal.run, NULL) < 0)
        _exit(EXIT_FAILURE);
    journal_hold(&journal);
    int kept[] = {relay->listener, relay->control[1], journal.fd, journal.directory_fd};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    docker_relayed_serve(&journal, relay->listener, relay->control[1]);
    _exit(EXIT_SUCCESS);
}

void relaying_start(struct run *run, bool is_front)
{
    struct relaying *relay = &run->relay;
    if (is_front && relay->control[1] >= 0) {
        int64_t before = process_clock();
        pid_t pid = fork();
        if (pid == 0)
            be_relay(run);
        if (pid > 0)
            run->shared->relay =
                (struct process){.pid = pid, .start = process_start_of_child(pid, before)};
    }
    fd_close(&relay->listener);
    fd_close(&relay->control[1]);
    fd_close(&relay->traps[1]);
    docker_watching_close_inherited(run);
}

void relaying_begin(const struct run *run)
{
    if (run->relay.control[0] >= 0)
        send(run->relay.control[0], "", 1, MSG_NOSIGNAL);
}

void relaying_export(const struct run *run, struct texts *environment)
{
    static const char *const overriding[] = {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY",
                                             "DOCKER_CERT_PATH"};
    if (!run->relay.path)
        return;
    AUTO_FREE char *host = text_format("unix://%s", run->relay.path);
    environment_set(environment, "DOCKER_HOST", host);
    buildx_export(run, environment);
    for (size_t i = 0; i < COUNT_OF(overriding); i++)
        environment_set(environment, overriding[i], NULL);
}

/* A create is written down before it is sent, so once the relay is dead the entry is complete. */
static void end_relay(struct run *run)
{
    const struct process *process = &run->shared->relay;
    int control = run->relay.control[0];
    shutdown(control, SHUT_WR);
    if (fd_wait(control, POLLIN, clock_after(EXIT_TIMEOUT)))
        return;
    if (process->pid > 0)
        process_signal(process, SIGCONT);
    for (usec_t deadline = clock_after(RELAY_TIMEOUT);
         clock_now() < deadline && docker_relayed_is_busy(&run->journal);)
        if (fd_wait(control, POLLIN, clock_after(EXIT_TIMEOUT)))
            return;
    if (process->pid > 0)
        process_signal(process, SIGKILL);
    fd_wait(control, POLLIN, clock_after(2 * SECOND));
}

void relaying_finish(struct run *run)
{
    docker_watching_finish(run);
    redirect_finish(run);
    if (run->relay.control[0] >= 0)
        end_relay(run);
    if (run->relay.path) {
        buildx_finish(run);
        AUTO_FREE char *folder = path_parent(run->relay.path);
        unlink(run->relay.path);
        rmdir(folder);
    }
}

void relaying_reap(struct run *run)
{
    const struct process *relay = &run->shared->relay;
    if (relay->pid > 0 && process_wait(relay, clock_after(EXIT_TIMEOUT)))
        waitpid(relay->pid, NULL, WNOHANG);
}
