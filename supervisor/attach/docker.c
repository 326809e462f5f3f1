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
#include "supervisor/run/streams.h"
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

/* Refuses a run that could not be released for want of libcurl, and a --user to whom the relay
 * would give an engine that they cannot reach themselves. */
static int relaying_check(struct run *run, struct error *error)
{
    if (libcurl_load(error) < 0)
        return -ENOENT;
    return check_user(run, error);
}

/* The folder stays custody's, so that a --user cannot put a link in the socket's place. */
static int make_socket(struct run *run, struct error *error)
{
    struct relaying *relay = relaying_of(run);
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

static int relaying_open(struct run *run, struct error *error)
{
    if (!run->options->docker)
        return 0;
    if (make_socket(run, error) < 0 || redirect_open(run, error) < 0 ||
        docker_watching_open(run, error) < 0)
        return -EIO;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, relaying_of(run)->control) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    AUTO_FREE char *host = text_format("unix://%s", relaying_of(run)->path);
    buildx_prepare(run);
    return docker_relayed_announce(&run->journal, host, error);
}

/* If front and keeper both die, it still hears the creates out; a sweep waits for that. */
static _Noreturn void be_relay(const struct run *run)
{
    const struct relaying *relay = relaying_of(run);
    struct journal journal = JOURNAL_CLOSED;
    setpgid(0, 0);
    redirect_start(run);
    docker_watching_start(run);
    if (journal_open(&journal, run->journal.directory, run->journal.run, NULL) < 0)
        _exit(EXIT_FAILURE);
    journal_hold(&journal);
    int kept[] = {relay->listener, relay->control[1], relay->watching.wake, journal.fd,
                  journal.directory_fd};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    docker_relayed_serve(&journal, relay->listener, relay->control[1], relay->watching.wake);
    _exit(EXIT_SUCCESS);
}

static void relaying_start(struct run *run, bool is_front)
{
    struct relaying *relay = relaying_of(run);
    if (is_front && relay->control[1] >= 0) {
        int64_t before = process_clock();
        pid_t pid = fork();
        if (pid == 0)
            be_relay(run);
        if (pid > 0)
            run->shared->companion =
                (struct process){.pid = pid, .start = process_start_of_child(pid, before)};
    }
    fd_close(&relay->listener);
    fd_close(&relay->control[1]);
    fd_close(&relay->traps[1]);
    docker_watching_close_inherited(run);
}

/* The relay waits until the engine and the label are in the journal. */
static int record_selectors(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    int control = relaying_of(run)->control[0];
    int result = docker_selectors_record(&options->selectors, options->docker,
                                         &options->docker_keeps, &run->journal, error);
    if (result == 0 && control >= 0)
        send(control, "", 1, MSG_NOSIGNAL);
    return result;
}

static void fill_selectors(struct run *run)
{
    struct error error;
    if (docker_selectors_fill(&run->options->selectors, run->handshake.object, &run->journal,
                              &error) < 0)
        streams_say(run, "%s", error.text);
}

static void relaying_export(const struct run *run, struct texts *environment)
{
    static const char *const overriding[] = {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY",
                                             "DOCKER_CERT_PATH"};
    if (!relaying_of(run)->path)
        return;
    AUTO_FREE char *host = text_format("unix://%s", relaying_of(run)->path);
    environment_set(environment, "DOCKER_HOST", host);
    buildx_export(run, environment);
    for (size_t i = 0; i < COUNT_OF(overriding); i++)
        environment_set(environment, overriding[i], NULL);
}

/* A create is written down before it is sent, so once the relay is dead the entry is complete. */
static void end_relay(struct run *run)
{
    const struct process *process = &run->shared->companion;
    int control = relaying_of(run)->control[0];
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

static void relaying_finish(struct run *run)
{
    docker_watching_finish(run);
    redirect_finish(run);
    if (relaying_of(run)->control[0] >= 0)
        end_relay(run);
    if (relaying_of(run)->path) {
        buildx_finish(run);
        AUTO_FREE char *folder = path_parent(relaying_of(run)->path);
        unlink(relaying_of(run)->path);
        rmdir(folder);
    }
}

static void relaying_reap(struct run *run)
{
    const struct process *relay = &run->shared->companion;
    if (relay->pid > 0 && process_wait(relay, clock_after(EXIT_TIMEOUT)))
        waitpid(relay->pid, NULL, WNOHANG);
}

static void *new_state(void)
{
    struct relaying *relay = memory_new(sizeof *relay);
    *relay = (struct relaying){.listener = -1,
                               .control = {-1, -1},
                               .offered = {-1, -1},
                               .traps = {-1, -1},
                               .watching.wake = -1};
    return relay;
}

static void free_state(void *state)
{
    struct relaying *relay = state;
    free(relay->path);
    free(relay->engine);
    free(relay->buildx);
    free(relay);
}

const struct attachment docker_attachment = {
    .applies = options_use_docker,
    .holds_resources = true,
    .new_state = new_state,
    .free_state = free_state,
    .check = relaying_check,
    .open = relaying_open,
    .forked = relaying_start,
    .prepare = record_selectors,
    .add_environment = relaying_export,
    .confine = redirect_enter,
    .handshake = fill_selectors,
    .finish = relaying_finish,
    .reap = relaying_reap,
};
