#include "supervisor/attach/redirect.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "bridge/docker/local_socket.h"
#include "helper/base/fd.h"
#include "helper/base/units.h"
#include "helper/process/connect_trap.h"
#include "supervisor/attach/docker.h"
#include "teardown/kinds/docker/relayed.h"
#include "teardown/kinds/docker/watch.h"

#define EXIT_TIMEOUT (250 * MILLISECOND)

/* The channel, and a trap each for the command and a helper's --exec command. */
#define MAX_WATCHED 3

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int redirect_open(struct run *run, struct error *error)
{
    struct relaying *relay = relaying_of(run);
    AUTO_LEDGER ledger = {0};
    if (docker_discover(&ledger.endpoint, &(struct error){0}) < 0)
        return 0;
    journal_read(&run->journal);
    docker_relayed_find_real_engine(&ledger, &run->journal);
    const char *socket = ledger.endpoint.host ? docker_endpoint_socket(&ledger.endpoint) : NULL;
    if (!socket)
        return 0;
    /* A process that is kept would depend on custody after the run. */
    if (run->options->kept_processes.count > 0 || !connect_trap_is_possible()) {
        relay->offered[0] = open(socket, O_PATH | O_CLOEXEC);
        relay->offered[1] = open(relay->path, O_PATH | O_CLOEXEC);
        return 0;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, relay->traps) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    relay->engine = text_copy(ledger.endpoint.host);
    /* If containers cannot be given the relay, the engine must be watched all the same. */
    if (!docker_can_see(&ledger.endpoint, relay->path))
        return 0;
    AUTO_RECORD record = {0};
    record_add(&record, "docker_redirected", "1");
    return journal_append(&run->journal, &record, JOURNAL_VOLATILE, error);
}

bool redirect_is_on(const struct run *run)
{
    return relaying_of(run)->engine != NULL;
}

/* A run inside this one answers for what it makes, and its labels must reach the engine. */
static bool is_custody(pid_t thread)
{
    AUTO_FREE char *link = text_format("/proc/%d/exe", thread);
    char path[PATH_MAX] = "";
    struct stat own, theirs;
    if (stat(link, &theirs) == 0 && stat("/proc/self/exe", &own) == 0 &&
        own.st_dev == theirs.st_dev && own.st_ino == theirs.st_ino)
        return true;
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return text_equal(name, "/custody") || text_equal(name, "/custody-static") ||
           text_equal(name, "/memfd:custody (deleted)");
}

struct offer {
    int descriptors; /* a process's folder of them */
    const struct stat *engine;
    bool has_engine;
    int relay;
};

static void examine_descriptor(int number, void *context)
{
    struct offer *offer = context;
    char path[PATH_MAX] = "";
    struct stat file;
    if (readlinkat(offer->descriptors, number_text(number).text, path, sizeof path - 1) < 0 ||
        path[0] != '/' || fstatat(offer->descriptors, number_text(number).text, &file, 0) < 0 ||
        !S_ISSOCK(file.st_mode))
        return;
    if (file.st_dev == offer->engine->st_dev && file.st_ino == offer->engine->st_ino)
        offer->has_engine = true;
    else if (text_equal(strrchr(path, '/'), RELAY_SOCKET_NAME))
        offer->relay = number;
}

/* An inner run cannot set a trap under ours, so it holds open its engine's socket and its relay's.
 * Returns a path to the relay of the nearest such run above `pid`, to be freed; or NULL. */
static char *inner_relay(const struct run *run, pid_t pid, const struct stat *engine)
{
    for (struct process process; pid > 1 && pid != run->front && process_read(pid, &process) == 0;
         pid = process.parent) {
        AUTO_FREE char *folder = text_format("/proc/%d/fd", pid);
        AUTO_CLOSE int descriptors =
            is_custody(pid) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        struct offer offer = {descriptors, engine, false, -1};
        if (descriptors >= 0)
            fd_each_number(descriptors, examine_descriptor, &offer);
        if (offer.has_engine && offer.relay >= 0)
            return text_format("%s/%d", folder, offer.relay);
    }
    return NULL;
}

static void direct(const struct run *run, const struct trapped_connect *call)
{
    AUTO_CLOSE int target = is_custody(call->thread) ? -1 : connect_trap_open_target(call);
    struct stat file;
    if (target < 0 || fstat(target, &file) < 0 ||
        !docker_is_socket_of(&(struct docker_endpoint){.host = relaying_of(run)->engine}, &file)) {
        connect_trap_pass(call);
        return;
    }
    AUTO_FREE char *inner = inner_relay(run, call->thread, &file);
    connect_trap_answer(call, connect_trap_connect(call, inner ? inner : relaying_of(run)->path));
}

/* Most programs with a ring never connect through it, and some cannot do without one. */
static void allow_ring(const struct run *run, const struct trapped_connect *call)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    int result = journal_open(&journal, run->journal.directory, run->journal.run, NULL);
    if (result == 0)
        result = docker_watch_demand(&journal, relaying_of(run)->watching.wake, NULL);
    if (result < 0)
        connect_trap_answer(call, -ENOMEM);
    else
        connect_trap_pass(call);
}

/* Following a path can block, even on another of the run's processes, so a child does it. */
static void work_through(const struct run *run, int queue)
{
    for (struct trapped_connect call; fd_read(queue, &call, sizeof call) == sizeof call;) {
        pid_t child = fork();
        if (child < 0)
            connect_trap_answer(&call, -ENOMEM);
        if (child != 0)
            continue;
        close(queue);
        if (call.is_ring)
            allow_ring(run, &call);
        else
            direct(run, &call);
        _exit(EXIT_SUCCESS);
    }
}

/* Until a call is taken up, a signal can interrupt it. So the process that takes them up does
 * nothing slow, and leaves even the forking to a worker. Returns the worker's queue, or -1. */
static int start_worker(const struct run *run, int trap)
{
    int queue[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, queue) < 0)
        return -1;
    if (fork() == 0) {
        const struct relaying *relay = relaying_of(run);
        int kept[] = {trap, queue[1], relay->traps[1], relay->watching.wake};
        fd_close_others(kept, COUNT_OF(kept), true);
        work_through(run, queue[1]);
        _exit(EXIT_SUCCESS);
    }
    close(queue[1]);
    return queue[0];
}

static bool needs_watch(const struct run *run)
{
    struct pollfd wake = {.fd = relaying_of(run)->watching.wake, .events = POLLIN};
    return wake.fd >= 0 && poll(&wake, 1, 0) != 1;
}

/* The worker is started for the first call that needs it, and again if it has died. */
static void answer_next(const struct run *run, int trap, int *queue)
{
    struct trapped_connect call;
    if (connect_trap_next(trap, &call) < 0)
        return;
    if (call.is_ring ? !needs_watch(run) : !call.path[0]) {
        connect_trap_pass(&call);
        return;
    }
    if (send(*queue, &call, sizeof call, MSG_NOSIGNAL) > 0)
        return;
    fd_close(queue);
    *queue = start_worker(run, trap);
    if (send(*queue, &call, sizeof call, MSG_NOSIGNAL) < 0)
        connect_trap_answer(&call, -ENOMEM);
}

static struct msghdr message_with(struct iovec *byte, union rights *rights)
{
    return (struct msghdr){
        .msg_iov = byte, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof *rights};
}

static int receive_trap(int channel)
{
    int trap = -1;
    union rights rights = {.space = {0}};
    struct iovec byte = {(char[1]){0}, 1};
    struct msghdr message = message_with(&byte, &rights);
    if (recvmsg(channel, &message, 0) == 1 && rights.header.cmsg_len == CMSG_LEN(sizeof trap))
        memcpy(&trap, CMSG_DATA(&rights.header), sizeof trap);
    return trap;
}

/* The channel stays open to the end, which is how redirect_finish() learns of it. */
static void serve(const struct run *run)
{
    struct pollfd watched[MAX_WATCHED] = {{.fd = relaying_of(run)->traps[1], .events = POLLIN}};
    int queues[MAX_WATCHED] = {-1, -1, -1};
    for (size_t count = 1; count > 1 || watched[0].fd >= 0;) {
        if (poll(watched, count, -1) < 0)
            continue;
        for (size_t i = count - 1; i > 0; i--) {
            if (watched[i].revents & POLLIN) {
                answer_next(run, watched[i].fd, &queues[i]);
            } else if (watched[i].revents & POLLHUP) {
                close(watched[i].fd);
                fd_close(&queues[i]);
                watched[i] = watched[--count];
                queues[i] = fd_take(&queues[count]);
            }
        }
        if (!watched[0].revents)
            continue;
        int trap = receive_trap(watched[0].fd);
        if (trap < 0 || count == MAX_WATCHED)
            watched[0].fd = -1;
        else
            watched[count++] = (struct pollfd){.fd = trap, .events = POLLIN};
    }
}

void redirect_start(const struct run *run)
{
    if (!redirect_is_on(run) || fork() != 0)
        return;
    setpgid(0, 0);
    signal(SIGCHLD, SIG_IGN);
    /* Until a call is taken up, a signal can interrupt it, so that must be at once. */
    if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1}) < 0)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    int kept[] = {relaying_of(run)->traps[1], relaying_of(run)->watching.wake};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    serve(run);
    _exit(EXIT_SUCCESS);
}

int redirect_enter(const struct run *run, struct error *error)
{
    if (!redirect_is_on(run))
        return 0;
    AUTO_CLOSE int trap = connect_trap_set();
    union rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof trap), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &trap, sizeof trap);
    struct iovec byte = {(char[1]){0}, 1};
    struct msghdr message = message_with(&byte, &rights);
    if (trap < 0 || sendmsg(relaying_of(run)->traps[0], &message, MSG_NOSIGNAL) < 0)
        return error_from_errno(error, "cannot lead the engine's socket to the relay");
    return 0;
}

void redirect_finish(struct run *run)
{
    int *traps = relaying_of(run)->traps;
    fd_close(&relaying_of(run)->offered[0]);
    fd_close(&relaying_of(run)->offered[1]);
    fd_close(&traps[1]);
    if (traps[0] >= 0 && shutdown(traps[0], SHUT_WR) == 0)
        fd_wait(traps[0], POLLIN, clock_after(EXIT_TIMEOUT));
    fd_close(&traps[0]);
}
