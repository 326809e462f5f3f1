#include "bridge/sandbox/inside/link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/inside/intake.h"
#include "helper/base/fd.h"

#define SILENCE_TIMEOUT (20 * SECOND)
#define START_TIMEOUT (60 * SECOND)
#define BEAT_INTERVAL (2 * SECOND)

/* The link's process. Its socket brings requests for channels. It sends a struct error there once
 * the inside has greeted, with the code 0, and another when it fails. */
struct carrier {
    const struct link_stream *stream;
    int socket;
    struct mux mux;
    struct intake intake;
    usec_t
        silence; /* counted in beats, so that time spent stopped is not held against the inside */
};

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(LINK_MAX_CHANNELS * sizeof(int))];
};

static int take_request(struct carrier *carrier, struct error *error)
{
    union rights rights = {0};
    unsigned char wanted = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&wanted, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    if (recvmsg(carrier->socket, &message, MSG_CMSG_CLOEXEC) <= 0)
        return error_set(error, ENOLINK, "the connection to the sandbox was closed");
    int fds[LINK_MAX_CHANNELS];
    size_t size = message.msg_controllen ? rights.header.cmsg_len - CMSG_LEN(0) : 0;
    memcpy(fds, CMSG_DATA(&rights.header), size);
    uint32_t count = (uint32_t)(size / sizeof(int));
    int first = count == wanted ? mux_find_room(&carrier->mux) : -1;
    for (uint32_t i = 0; i < count; i++)
        if (first < 0)
            close(fds[i]);
        else
            mux_attach(&carrier->mux, (uint32_t)first + i, fds[i]);
    if (first >= 0)
        mux_send(&carrier->mux, MUX_OPEN, (uint32_t)first, count);
    return 0;
}

static int take_bytes(struct carrier *carrier, const char *bytes, size_t length,
                      struct error *error)
{
    bool was_greeted = carrier->intake.is_greeted;
    int result = intake_add(&carrier->intake, bytes, length, error);
    if (carrier->intake.is_greeted)
        carrier->silence = 0;
    if (carrier->intake.is_greeted && !was_greeted) {
        mux_send(&carrier->mux, MUX_SETUP, carrier->stream->is_shared,
                 (uint32_t)usec_min(carrier->stream->heartbeat / MILLISECOND, UINT32_MAX));
        send(carrier->socket, &(struct error){0}, sizeof(struct error), MSG_NOSIGNAL);
    }
    return result;
}

static int take_input(struct carrier *carrier, struct error *error)
{
    static char bytes[MUX_READ_SIZE];
    ssize_t count = fd_read(carrier->mux.in, bytes, sizeof bytes);
    if (count > 0)
        return take_bytes(carrier, bytes, (size_t)count, error);
    return count == -EAGAIN ? 0 : intake_end(&carrier->intake, error);
}

static usec_t allowed_silence(const struct carrier *carrier)
{
    const struct link_stream *stream = carrier->stream;
    if (!carrier->intake.is_greeted)
        return stream->start_timeout ? stream->start_timeout : START_TIMEOUT;
    return stream->timeout ? stream->timeout : SILENCE_TIMEOUT;
}

static usec_t beat_interval(const struct link_stream *stream)
{
    const usec_t limits[] = {stream->heartbeat, stream->timeout, stream->start_timeout};
    usec_t interval = BEAT_INTERVAL;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        interval = limits[i] ? usec_min(interval, limits[i] / 4) : interval;
    return interval;
}

static int beat(struct carrier *carrier, struct error *error)
{
    bool is_greeted = carrier->intake.is_greeted;
    carrier->silence += beat_interval(carrier->stream);
    if (carrier->silence > allowed_silence(carrier))
        return error_set(error, is_greeted ? ENOLINK : ETIMEDOUT,
                         "the sandbox has not answered for %g s",
                         (double)allowed_silence(carrier) / SECOND);
    if (is_greeted && carrier->mux.unsent.length == 0)
        mux_send(&carrier->mux, MUX_ALIVE, 0, 0);
    return 0;
}

static void carry(struct carrier *carrier, struct error *error)
{
    const struct buf *early = carrier->stream->early;
    int result = early ? take_bytes(carrier, early->data, early->length, error) : 0;
    usec_t next_beat = clock_after(beat_interval(carrier->stream));
    while (result == 0) {
        int ready = mux_step(&carrier->mux, carrier->socket, next_beat);
        if (ready & MUX_INPUT)
            result = take_input(carrier, error);
        else if (ready & MUX_BROKEN)
            result = intake_end(&carrier->intake, error);
        if (result == 0 && ready & MUX_OTHER)
            result = take_request(carrier, error);
        if (result == 0 && clock_now() >= next_beat) {
            result = beat(carrier, error);
            next_beat = clock_after(beat_interval(carrier->stream));
        }
    }
}

static _Noreturn void run_carrier(const struct link_stream *stream, int socket, pid_t parent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    fd_close_others((int[]){stream->fd, socket}, 2, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    fcntl(stream->fd, F_SETFL, O_NONBLOCK);
    mux_raise_file_limit();

    struct carrier carrier = {
        .stream = stream,
        .socket = socket,
        .mux = {.in = stream->fd, .out = stream->fd},
        .intake = {.mux = &carrier.mux, .has_docker_frames = stream->has_docker_frames},
    };
    struct error error = {0};
    carry(&carrier, &error);
    send(socket, &error, sizeof error, MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

/* Requests that the link left unread show as one ECONNRESET, ahead of what it sent. */
static void read_report(const struct link *link, int flags, struct error *report)
{
    for (int attempt = 0; attempt < 2; attempt++)
        if (recv(link->socket, report, sizeof *report, flags | MSG_DONTWAIT) == sizeof *report)
            return;
    error_set(report, ENOLINK, "the process that held the connection to the sandbox was killed");
}

/* The link's process keeps the deadline. */
static void await_greeting(const struct link *link, int interrupt, struct error *report)
{
    struct pollfd watched[] = {{link->socket, POLLIN, 0}, {interrupt, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0 && errno == EINTR)
        continue;
    if (watched[0].revents)
        read_report(link, 0, report);
    else
        error_set(report, EINTR, "the run ended before its sandbox had answered");
}

struct link *link_start(const struct link_stream *stream, int interrupt, struct error *error)
{
    int pair[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();
    if (pid == 0)
        run_carrier(stream, pair[1], parent);
    fd_close(&pair[1]);
    if (pid < 0) {
        fd_close(&pair[0]);
        error_from_errno(error, "cannot start a process for the connection to the sandbox");
        return NULL;
    }
    struct link *link = memory_new(sizeof *link);
    *link = (struct link){.pid = pid, .socket = pair[0]};
    struct error report;
    await_greeting(link, interrupt, &report);
    if (report.code) {
        error_set(error, report.code, "%s", report.text);
        link_stop(&link);
    }
    return link;
}

static int send_request(const struct link *link, const int *fds, size_t count)
{
    union rights rights;
    memset(&rights, 0, sizeof rights);
    rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *fds),
                                     .cmsg_level = SOL_SOCKET,
                                     .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), fds, count * sizeof *fds);
    struct msghdr message = {.msg_iov = &(struct iovec){&(unsigned char){(unsigned char)count}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(count * sizeof *fds)};
    usec_t deadline = clock_after(SILENCE_TIMEOUT);
    while (sendmsg(link->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        if (errno != EAGAIN || !fd_wait(link->socket, POLLOUT, deadline))
            return -errno;
    return 0;
}

int link_open(const struct link *link, int *channels, size_t count, struct error *error)
{
    int theirs[LINK_MAX_CHANNELS];
    int result = count >= 1 && count <= LINK_MAX_CHANNELS ? 0 : -EINVAL;
    size_t made = 0;
    for (; made < count && result == 0; made++) {
        int pair[2] = {-1, -1};
        result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -errno : 0;
        channels[made] = pair[0];
        theirs[made] = pair[1];
    }
    if (result == 0)
        result = send_request(link, theirs, count);
    for (size_t i = 0; i < made; i++) {
        fd_close(&theirs[i]);
        if (result < 0)
            fd_close(&channels[i]);
    }
    if (result == 0)
        return 0;
    if (link_is_lost(link, error))
        return -ENOLINK;
    return error_set(error, -result, "cannot open a channel to the sandbox: %s", strerror(-result));
}

bool link_is_lost(const struct link *link, struct error *why)
{
    if (!link || !fd_wait(link->socket, POLLIN, 0))
        return false;
    if (why)
        read_report(link, MSG_PEEK, why);
    return true;
}

/* Someone else may have reaped it, and then its pid is no longer its own. */
void link_stop(struct link **link)
{
    if (!*link)
        return;
    pid_t pid = (*link)->pid;
    if (!(fd_wait((*link)->socket, POLLIN, 0) & POLLHUP) && waitpid(pid, NULL, WNOHANG) == 0 &&
        kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    close((*link)->socket);
    free(*link);
    *link = NULL;
}
