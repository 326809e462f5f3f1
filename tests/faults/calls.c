#include "tests/faults/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/chaos/system.h"

#define MEMORY BIT(NO_MEMORY)
#define DESCRIPTOR (BIT(NO_DESCRIPTOR) | BIT(DESCRIPTORS_GONE))
#define SPACE (BIT(NO_SPACE) | BIT(DISK_FULL))

const struct fault_kind fault_kinds[FAULT_COUNT] = {
    [NO_MEMORY] = {"ENOMEM", ENOMEM},
    [NO_DESCRIPTOR] = {"EMFILE", EMFILE},
    [NO_SPACE] = {"ENOSPC", ENOSPC},
    [INTERRUPTED] = {"EINTR", EINTR},
    [TRY_AGAIN] = {"EAGAIN", EAGAIN},
    [MEMORY_GONE] = {"lasting-ENOMEM", ENOMEM},
    [DESCRIPTORS_GONE] = {"lasting-EMFILE", EMFILE},
    [DISK_FULL] = {"lasting-ENOSPC", ENOSPC},
    [KILL_FRONT] = {"kill-front", 0},
    [KILL_KEEPER] = {"kill-keeper", 0},
    [KILL_ALL] = {"kill-all", 0},
};

const char *link_of(unsigned pid, const char *name)
{
    static char target[PATH_MAX];
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    ssize_t length = readlink(path, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    return target;
}

static const char *file_of(const struct seccomp_notif *call)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", (int)call->data.args[0]);
    return link_of(call->pid, name);
}

static unsigned of_waiting(const struct seccomp_notif *call)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", call->pid, (int)call->data.args[0]);
    const char *flags = strstr(peek(path), "flags:");
    bool blocks = flags && !(strtol(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    return BIT(blocks ? INTERRUPTED : TRY_AGAIN);
}

static unsigned of_transfer(const struct seccomp_notif *call)
{
    bool has_header = call->data.nr == SYS_sendmsg || call->data.nr == SYS_recvmsg;
    return call->data.args[has_header ? 2 : 3] & MSG_DONTWAIT ? BIT(TRY_AGAIN) : of_waiting(call);
}

static bool is_kernels(const char *path)
{
    return strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
           strncmp(path, "/sys/", strlen("/sys/")) == 0;
}

static unsigned of_read(const struct seccomp_notif *call)
{
    return *file_of(call) == '/' ? MEMORY : of_waiting(call);
}

static unsigned of_write(const struct seccomp_notif *call)
{
    const char *file = file_of(call);
    return *file != '/' ? of_waiting(call) : is_kernels(file) ? 0 : SPACE;
}

static unsigned of_openat(const struct seccomp_notif *call)
{
    return call->data.args[2] & O_CREAT ? SPACE : 0;
}

static unsigned of_fcntl(const struct seccomp_notif *call)
{
    return call->data.args[1] == F_DUPFD || call->data.args[1] == F_DUPFD_CLOEXEC ? DESCRIPTOR : 0;
}

static unsigned of_wait4(const struct seccomp_notif *call)
{
    return call->data.args[2] & WNOHANG ? 0 : BIT(INTERRUPTED);
}

static unsigned of_waitid(const struct seccomp_notif *call)
{
    return call->data.args[3] & WNOHANG ? 0 : BIT(INTERRUPTED);
}

#define CALL(name, faults, more)                                                                   \
    {                                                                                              \
#name, SYS_##name, faults, more                                                            \
    }

/* Any other call either has none of these errors, as kill and setpgid, or is not made. */
const struct call calls[] = {
    CALL(allocation, MEMORY | BIT(MEMORY_GONE), NULL),
    CALL(read, 0, of_read),
    CALL(pread64, 0, of_read),
    CALL(write, MEMORY, of_write),
    CALL(writev, MEMORY, of_write),
    CALL(pwritev2, MEMORY, of_write),
    CALL(splice, MEMORY | BIT(TRY_AGAIN), NULL),
    CALL(openat, MEMORY | DESCRIPTOR, of_openat),
    CALL(fcntl, 0, of_fcntl),
    CALL(dup, DESCRIPTOR, NULL),
    CALL(pipe2, MEMORY | DESCRIPTOR, NULL),
    CALL(signalfd4, MEMORY | DESCRIPTOR, NULL),
    CALL(eventfd2, MEMORY | DESCRIPTOR, NULL),
    CALL(inotify_init1, MEMORY | DESCRIPTOR, NULL),
    CALL(memfd_create, MEMORY | DESCRIPTOR, NULL),
    CALL(pidfd_open, MEMORY | DESCRIPTOR, NULL),
    CALL(socket, MEMORY | DESCRIPTOR, NULL),
    CALL(socketpair, MEMORY | DESCRIPTOR, NULL),
    CALL(connect, MEMORY, of_waiting),
    CALL(sendto, MEMORY, of_transfer),
    CALL(sendmsg, MEMORY, of_transfer),
    CALL(recvfrom, MEMORY, of_transfer),
    CALL(recvmsg, MEMORY, of_transfer),
    CALL(ppoll, MEMORY | BIT(INTERRUPTED), NULL),
    CALL(clock_nanosleep, BIT(INTERRUPTED), NULL),
    CALL(getrandom, BIT(INTERRUPTED), NULL),
    CALL(wait4, 0, of_wait4),
    CALL(waitid, 0, of_waitid),
    CALL(clone, MEMORY | BIT(TRY_AGAIN), NULL),
    CALL(clone3, MEMORY | BIT(TRY_AGAIN), NULL),
    CALL(execve, MEMORY | BIT(NO_DESCRIPTOR) | BIT(TRY_AGAIN), NULL),
    CALL(execveat, MEMORY | BIT(NO_DESCRIPTOR) | BIT(TRY_AGAIN), NULL),
    CALL(mmap, MEMORY, NULL),
    CALL(mremap, MEMORY, NULL),
    CALL(mprotect, MEMORY, NULL),
    CALL(fstat, MEMORY, NULL),
    CALL(newfstatat, MEMORY, NULL),
    CALL(statx, MEMORY, NULL),
    CALL(statfs, MEMORY, NULL),
    CALL(fstatfs, MEMORY, NULL),
    CALL(faccessat, MEMORY, NULL),
    CALL(faccessat2, MEMORY, NULL),
    CALL(readlinkat, MEMORY, NULL),
    CALL(getcwd, MEMORY, NULL),
    CALL(getdents64, MEMORY, NULL),
    CALL(fchmod, MEMORY, NULL),
    CALL(fchmodat, MEMORY, NULL),
    CALL(unlinkat, MEMORY, NULL),
    CALL(mkdirat, MEMORY | SPACE, NULL),
    CALL(renameat2, MEMORY | SPACE, NULL),
    CALL(fsync, SPACE, NULL),
    CALL(fdatasync, SPACE, NULL),
#ifdef SYS_renameat
    CALL(renameat, MEMORY | SPACE, NULL),
#endif
#ifdef SYS_mkdir /* Newer architectures have only the calls above. */
    CALL(mkdir, MEMORY | SPACE, NULL),
    CALL(rename, MEMORY | SPACE, NULL),
    CALL(rmdir, MEMORY, NULL),
    CALL(unlink, MEMORY, NULL),
    CALL(access, MEMORY, NULL),
    CALL(readlink, MEMORY, NULL),
    CALL(poll, MEMORY | BIT(INTERRUPTED), NULL),
    CALL(vfork, MEMORY | BIT(TRY_AGAIN), NULL),
#endif
};
const size_t call_count = sizeof calls / sizeof *calls;
_Static_assert(sizeof calls / sizeof *calls <= MAX_CALLS, "raise MAX_CALLS");

size_t call_index(int number)
{
    size_t index = 0;
    while (calls[index].number != number)
        index++;
    return index;
}

unsigned call_faults(const struct seccomp_notif *call)
{
    const struct call *entry = &calls[call_index(call->data.nr)];
    return entry->faults | (entry->more_faults ? entry->more_faults(call) : 0);
}

const char *call_written_file(const struct seccomp_notif *call)
{
    return calls[call_index(call->data.nr)].more_faults == of_write ? file_of(call) : "";
}

const char *call_new_folder(const struct seccomp_notif *call)
{
    static char path[2 * PATH_MAX];
    char name[PATH_MAX] = "";
    if (!strstr(calls[call_index(call->data.nr)].name, "mkdir"))
        return "";
    bool has_parent = call->data.nr == SYS_mkdirat;
    snprintf(path, sizeof path, "/proc/%u/mem", call->pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = pread(memory, name, sizeof name - 1, (off_t)call->data.args[has_parent]);
    close(memory);
    const char *parent = has_parent && *name != '/' ? file_of(call) : "";
    snprintf(path, sizeof path, "%s%s%s", parent, *parent ? "/" : "", name);
    return length > 0 && access(path, F_OK) < 0 ? path : "";
}
