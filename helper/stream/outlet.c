#include "helper/stream/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "helper/base/fd.h"

int outlet_open(struct outlet *outlet, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISFIFO(status.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        outlet->way = OUTLET_DIRECT;
        outlet->fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (outlet->fd >= 0)
            return 0;
    }
    outlet->way = S_ISREG(status.st_mode)    ? OUTLET_DIRECT
                  : S_ISSOCK(status.st_mode) ? OUTLET_SOCKET
                                             : OUTLET_GUARDED;
    outlet->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return outlet->fd < 0 ? -errno : 0;
}

void outlet_close(struct outlet *outlet)
{
    fd_close(&outlet->fd);
    buf_free(&outlet->pending);
}

void outlet_break(struct outlet *outlet, int failure)
{
    outlet->failure = failure;
    outlet->lost_output = outlet->lost_output || outlet->pending.length > 0;
    outlet_close(outlet);
}

bool outlet_has_failed(const struct outlet *outlet)
{
    return outlet->failure && outlet->failure != EPIPE && outlet->failure != ECONNRESET;
}

static void interrupt(int signal)
{
    (void)signal;
}

static ssize_t write_guarded(int fd, const void *bytes, size_t length)
{
    if (!fd_wait(fd, POLLOUT, 0))
        return 0;
    /* The timer repeats, in case it first fires before the write has begun. */
    const struct timeval period = {.tv_usec = 10 * MILLISECOND};
    sigset_t alarm;
    sigset_t before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, &before);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    ssize_t count = write(fd, bytes, length);
    int code = errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return count;
}

static ssize_t write_some(const struct outlet *outlet)
{
    const struct buf *pending = &outlet->pending;
    if (outlet->way == OUTLET_SOCKET)
        return send(outlet->fd, pending->data, pending->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (outlet->way == OUTLET_GUARDED)
        return write_guarded(outlet->fd, pending->data, pending->length);
    return write(outlet->fd, pending->data, pending->length);
}

void outlet_flush(struct outlet *outlet)
{
    if (outlet->fd < 0)
        outlet_break(outlet, outlet->failure);
    if (outlet->pending.length == 0)
        return;
    ssize_t count = write_some(outlet);
    if (count >= 0)
        buf_consume(&outlet->pending, (size_t)count);
    else if (errno != EAGAIN && errno != EINTR)
        outlet_break(outlet, errno);
}
