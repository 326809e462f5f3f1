#include "helper/process/activity.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/units.h"

#define MAX_THREADS 64
#define MAX_DESCRIPTOR 64
#define SYSCALL_ARGUMENTS 6

struct reading {
    const struct process *process;
    int directory; /* /proc/PID */
    ino_t outside;
    struct activity *activity;
    int threads;
};

static usec_t to_usec(struct timespec time)
{
    return time.tv_sec > INT32_MAX ? NEVER : time.tv_sec * SECOND + time.tv_nsec / 1000;
}

usec_t activity_cpu_time(const struct process *process)
{
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(process->pid, &clock) == 0)
        clock_gettime(clock, &used);
    return to_usec(used) + process->children_ticks * SECOND / sysconf(_SC_CLK_TCK);
}

static bool is_write(long call)
{
    return call == SYS_write || call == SYS_writev || call == SYS_sendto || call == SYS_sendmsg ||
           call == SYS_sendfile || call == SYS_vmsplice;
}

/* The argument that points at the call's timeout, or -1. */
static int timeout_argument(long call)
{
    return call == SYS_nanosleep         ? 0
           : call == SYS_clock_nanosleep ? 2
           : call == SYS_pselect6        ? 4
                                         : -1;
}

static usec_t sleep_length(const struct reading *reading, long call, const unsigned long *arguments)
{
    int position = timeout_argument(call);
    if (position < 0 || (call == SYS_pselect6 && arguments[0] != 0))
        return 0;
    AUTO_CLOSE int memory = openat(reading->directory, "mem", O_RDONLY | O_CLOEXEC);
    struct timespec length = {0};
    struct timespec now = {0};
    if (pread(memory, &length, sizeof length, (off_t)arguments[position]) != sizeof length)
        return 0;
    if (call == SYS_clock_nanosleep && (arguments[1] & TIMER_ABSTIME))
        clock_gettime((clockid_t)arguments[0], &now);
    return to_usec(length) > to_usec(now) ? to_usec(length) - to_usec(now) : 0;
}

static void read_thread(int thread, void *context)
{
    struct reading *reading = context;
    struct activity *activity = reading->activity;
    char path[48];
    char text[256];
    snprintf(path, sizeof path, "task/%d/syscall", thread);
    if (++reading->threads > MAX_THREADS ||
        file_peek(reading->directory, path, text, sizeof text) <= 0)
        return;
    if (text_after(text, "running")) {
        activity->is_running = true;
        return;
    }
    char *rest = NULL;
    long call = strtol(text, &rest, 10);
    unsigned long arguments[SYSCALL_ARGUMENTS];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = strtoul(rest, &rest, 16);
    activity->is_writing = activity->is_writing || is_write(call);
    if (reading->process->threads == 1)
        activity->sleep = sleep_length(reading, call, arguments);
}

/* A socket cannot be opened through /proc, so it is borrowed where the kernel allows that. */
static int borrow(const struct reading *reading, int fd)
{
    AUTO_CLOSE int pidfd = process_watch(reading->process);
    return pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

static void read_input(int fd, void *context)
{
    struct reading *reading = context;
    struct activity *activity = reading->activity;
    char path[32];
    char target[8] = "";
    struct stat link;
    struct stat status;
    snprintf(path, sizeof path, "fd/%d", fd);
    /* Looking at a file could hang on its server, so a descriptor above 0 is first judged by its
     * link, whose mode says how it was opened. */
    if (fd > MAX_DESCRIPTOR || fstatat(reading->directory, path, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
        readlinkat(reading->directory, path, target, sizeof target - 1) < 0 ||
        (fd > 0 && (target[0] != '/' || (link.st_mode & S_IWUSR))))
        return;
    struct statx kind;
    if (statx(reading->directory, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &kind) < 0 ||
        kind.stx_ino == reading->outside)
        return;
    bool is_pipe = S_ISFIFO(kind.stx_mode) && !(link.st_mode & S_IWUSR);
    AUTO_CLOSE int input = is_pipe
                               ? openat(reading->directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                           : S_ISSOCK(kind.stx_mode) ? borrow(reading, fd)
                                                     : -1;
    int unread = 0;
    if (input < 0 || fstat(input, &status) < 0 || status.st_ino != kind.stx_ino ||
        ioctl(input, FIONREAD, &unread) < 0)
        return;
    /* Only an unnamed pipe shows a new reader that its writers have gone. And the end of a socket
     * says little, since Node gives every child one. */
    bool has_ended = target[0] == '/' ? unread > 0
                     : is_pipe        ? (fd_wait(input, POLLIN, 0) & POLLHUP) != 0
                                      : unread > 0 && (fd_wait(input, POLLRDHUP, 0) & POLLRDHUP);
    activity->unread += unread;
    activity->input_has_ended = activity->input_has_ended || has_ended;
}

static void each_in(struct reading *reading, const char *name, void (*visit)(int, void *))
{
    AUTO_CLOSE int list = openat(reading->directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (list >= 0)
        fd_each_number(list, visit, reading);
}

void activity_read(const struct process *process, ino_t outside, struct activity *activity)
{
    AUTO_FREE char *path = text_format("/proc/%d", process->pid);
    AUTO_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *activity =
        (struct activity){.cpu = activity_cpu_time(process), .is_running = process->is_running};
    struct reading reading = {process, directory, outside, activity, 0};
    char io[64] = "";
    file_peek(directory, "io", io, sizeof io);
    const char *read = text_after(io, "rchar: ");
    activity->read = read ? strtoll(read, NULL, 10) : 0;
    each_in(&reading, "task", read_thread);
    each_in(&reading, "fd", read_input);
}
