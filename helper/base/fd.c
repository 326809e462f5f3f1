#include "helper/base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

void fd_close(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(fd_take(fd));
        errno = saved;
    }
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

int fd_copy(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* /dev/null has no order to keep. */
bool fd_outputs_are_one(void)
{
    struct stat out;
    struct stat err;
    return fd_is_inherited(STDOUT_FILENO) && fd_is_inherited(STDERR_FILENO) &&
           fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino &&
           (!S_ISCHR(out.st_mode) || isatty(STDOUT_FILENO));
}

ssize_t fd_read(int fd, void *bytes, size_t size)
{
    for (;;) {
        ssize_t count = read(fd, bytes, size);
        if (count >= 0 || errno != EINTR)
            return count >= 0 ? count : -errno;
    }
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return -errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int fd_wait(int fd, short events, usec_t deadline)
{
    struct pollfd watched = {.fd = fd, .events = events};
    for (;;) {
        int ready = poll(&watched, 1, clock_poll_timeout(deadline));
        if (ready > 0)
            return watched.revents;
        if (clock_now() >= deadline)
            return 0;
    }
}

int fd_each_number(int directory, void (*visit)(int number, void *context), void *context)
{
    _Alignas(struct dirent64) char entries[2048];
    for (;;) {
        long length = syscall(SYS_getdents64, directory, entries, sizeof entries);
        if (length <= 0)
            return length < 0 ? -errno : 0;
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
                visit((int)strtol(entry->d_name, NULL, 10), context);
            at += entry->d_reclen;
        }
    }
}

struct closing {
    int directory;
    const int *keep;
    size_t count;
    bool own_too;
};

static void close_unless_kept(int fd, void *context)
{
    const struct closing *closing = context;
    if (fd <= STDERR_FILENO || fd == closing->directory)
        return;
    for (size_t i = 0; i < closing->count; i++)
        if (closing->keep[i] == fd)
            return;
    if (closing->own_too || fd_is_inherited(fd))
        close(fd);
}

static bool close_between(const int *keep, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= 0 && (unsigned)keep[i] >= first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > first && syscall(SYS_close_range, first, next - 1, 0) < 0)
            return false;
        if (next == ~0U)
            return true;
        first = next + 1;
    }
}

int fd_close_others(const int *keep, size_t count, bool own_too)
{
    if (own_too && close_between(keep, count))
        return 0;
    AUTO_CLOSE int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    struct closing closing = {directory, keep, count, own_too};
    return fd_each_number(directory, close_unless_kept, &closing);
}

/* The kernel gives out the lowest free number, so with enough room among the low ones, every high
 * one was inherited. */
int fd_close_inherited(void)
{
    enum {
        LOW = 64,
        MOST_OWN = 32
    };
    struct pollfd low[LOW];
    for (int fd = 0; fd < LOW; fd++)
        low[fd] = (struct pollfd){.fd = fd > STDERR_FILENO ? fd : -1};
    /* One poll finds the few that are open, at the price of a single system call. */
    int inherited = poll(low, LOW, 0) < 0 ? LOW : 0;
    for (int fd = STDERR_FILENO + 1; fd < LOW && inherited < LOW; fd++)
        inherited += !(low[fd].revents & POLLNVAL) && fd_is_inherited(fd) && close(fd) == 0;
    if (inherited < LOW - MOST_OWN - 3 && syscall(SYS_close_range, LOW, ~0U, 0) == 0)
        return 0;
    return fd_close_others(NULL, 0, false);
}

int fd_nullify(int fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || null == fd)
        return null < 0 ? -errno : 0;
    int result = dup3(null, fd, O_CLOEXEC) < 0 ? -errno : 0;
    close(null);
    return result;
}

int fd_reserve_standard(void)
{
    int result = 0;
    for (int fd = 0; fd <= STDERR_FILENO && result == 0; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            result = fd_nullify(fd);
    return result;
}

bool fd_is_inherited(int fd)
{
    return fcntl(fd, F_GETFD) == 0;
}
