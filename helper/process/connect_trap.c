#include "helper/process/connect_trap.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"

/* The system calls of 32-bit programs have other numbers, and those of x32 have one more bit. */
#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#define COMPAT_CONNECT 362
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#define COMPAT_CONNECT 283
#else
#define NATIVE_ARCH 0
#define COMPAT_CONNECT 0
#endif
#define X32_BIT 0x40000000U
#define I386_SOCKETCALL 102
#define RING_SETUP 425 /* io_uring_setup(), everywhere */

/* These are newer than some distributions' headers. */
#define FILTER_WAIT_KILLABLE (1UL << 5)
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIFY_SYNC_WAKE_UP 1UL
#define PIDFD_OF_THREAD O_EXCL

#define STATUS_LIMIT (1 << 20)

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[2];
};

static struct capabilities own_capabilities(void)
{
    struct capabilities own = {.header.version = _LINUX_CAPABILITY_VERSION_3};
    syscall(SYS_capget, &own.header, own.sets);
    return own;
}

static int use_capabilities(uint64_t wanted)
{
    struct capabilities own = own_capabilities();
    own.sets[0].effective = own.sets[0].permitted & (uint32_t)wanted;
    own.sets[1].effective = own.sets[1].permitted & (uint32_t)(wanted >> 32);
    return (int)syscall(SYS_capset, &own.header, own.sets);
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define TRAP_IF(value) SKIP_UNLESS(value, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int connect_trap_set(void)
{
    /* clang-format off */
    struct sock_filter steps[] = {
        LOAD(arch),
        SKIP_UNLESS(NATIVE_ARCH, 7),
            LOAD(nr),
            BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~X32_BIT),
            TRAP_IF(SYS_connect),
            TRAP_IF(RING_SETUP),
            ALLOW,
        LOAD(nr),
        TRAP_IF(COMPAT_CONNECT),
        TRAP_IF(RING_SETUP),
        SKIP_UNLESS(I386_SOCKETCALL, 5),
            LOAD(arch),
            SKIP_UNLESS(AUDIT_ARCH_I386, 3),
                LOAD(args[0]),
                TRAP_IF(SYS_CONNECT),
        ALLOW,
    };
    /* clang-format on */
    unsigned long flags =
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW | FILTER_WAIT_KILLABLE;
    int trap = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                            &(struct sock_fprog){COUNT_OF(steps), steps});
    if (trap < 0)
        return -errno;
    ioctl(trap, NOTIFY_SET_FLAGS, NOTIFY_SYNC_WAKE_UP);
    return trap;
}

static int copy_descriptor(pid_t pid, unsigned flags, int fd)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, flags);
    int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    return copy < 0 ? -errno : copy;
}

/* A security module may forbid what the capabilities allow, so a child tries it on its parent. */
static bool try_on_parent(int fd)
{
    int copy;
    struct iovec local = {&copy, sizeof copy};
    return setgroups(0, NULL) == 0 && connect_trap_set() >= 0 &&
           copy_descriptor(getppid(), 0, fd) >= 0 &&
           process_vm_readv(getppid(), &local, 1, &local, 1, 0) > 0;
}

bool connect_trap_is_possible(void)
{
    const uint32_t needed = 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_PTRACE | 1U << CAP_SETUID |
                            1U << CAP_SETGID | 1U << CAP_DAC_OVERRIDE;
    if (!NATIVE_ARCH || (own_capabilities().sets[0].effective & needed) != needed)
        return false;
    AUTO_CLOSE int sample = open("/", O_PATH | O_CLOEXEC);
    pid_t child = fork();
    if (child == 0)
        _exit(!try_on_parent(sample));
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool read_memory(pid_t thread, uint64_t address, void *into, size_t length)
{
    struct iovec local = {into, length};
    struct iovec remote = {NULL, length};
    memcpy(&remote.iov_base, &address, sizeof remote.iov_base);
    return process_vm_readv(thread, &local, 1, &remote, 1, 0) > 0;
}

/* Leaves the three arguments of a 32-bit connect() as a native one would have them. */
static void widen_arguments(pid_t thread, struct seccomp_data *data)
{
    uint32_t narrow[3] = {0};
    bool is_packed = data->nr == I386_SOCKETCALL;
    if (is_packed)
        read_memory(thread, (uint32_t)data->args[1], narrow, sizeof narrow);
    for (size_t i = 0; i < COUNT_OF(narrow); i++)
        data->args[i] = is_packed ? narrow[i] : (uint32_t)data->args[i];
}

int connect_trap_next(int trap, struct trapped_connect *call)
{
    struct seccomp_notif notice = {0};
    if (ioctl(trap, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return -errno;
    *call = (struct trapped_connect){.trap = trap, .id = notice.id, .thread = (pid_t)notice.pid};
    call->is_ring = ((unsigned)notice.data.nr & ~X32_BIT) == RING_SETUP;
    if (call->is_ring)
        return 0;
    if (notice.data.arch != NATIVE_ARCH)
        widen_arguments(call->thread, &notice.data);
    call->socket = (int)notice.data.args[0];
    struct sockaddr_un address = {0};
    size_t length = (socklen_t)notice.data.args[2];
    if (length <= sizeof address &&
        read_memory(call->thread, notice.data.args[1], &address, length) &&
        address.sun_family == AF_UNIX)
        memcpy(call->path, address.sun_path, sizeof address.sun_path);
    return 0;
}

void connect_trap_pass(const struct trapped_connect *call)
{
    struct seccomp_notif_resp reply = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(call->trap, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

void connect_trap_answer(const struct trapped_connect *call, int result)
{
    struct seccomp_notif_resp reply = {.id = call->id, .error = result};
    ioctl(call->trap, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

static int read_status(const struct trapped_connect *call, struct buf *status)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", call->thread);
    return file_read(AT_FDCWD, path, STATUS_LIMIT, status);
}

static const char *field(const struct buf *status, const char *name)
{
    const char *found = strstr(buf_text(status), name);
    return found ? found + strlen(name) : "";
}

/* The fourth id on the line is the one that applies to files. */
static unsigned file_id(const char *line)
{
    unsigned long id = 0;
    char *rest = (char *)line;
    for (int i = 0; i < 4; i++)
        id = strtoul(rest, &rest, 10);
    return (unsigned)id;
}

static int use_groups(const char *line)
{
    AUTO_FREE gid_t *groups = memory_new(NGROUPS_MAX * sizeof *groups);
    size_t count = 0;
    for (char *end; count < NGROUPS_MAX; line = end) {
        groups[count] = (gid_t)strtoul(line, &end, 10);
        if (end == line)
            break;
        count++;
    }
    return setgroups(count, groups);
}

static bool shares_user_namespace(pid_t thread)
{
    AUTO_FREE char *path = text_format("/proc/%d/ns/user", thread);
    struct stat own, theirs;
    return stat("/proc/self/ns/user", &own) < 0 ||
           (stat(path, &theirs) == 0 && own.st_ino == theirs.st_ino);
}

static int use_credentials_of(const struct trapped_connect *call)
{
    AUTO_BUF status = {0};
    if (read_status(call, &status) < 0 || use_groups(field(&status, "\nGroups:")) < 0)
        return -1;
    uint64_t effective =
        shares_user_namespace(call->thread) ? strtoull(field(&status, "\nCapEff:"), NULL, 16) : 0;
    setfsgid(file_id(field(&status, "\nGid:")));
    setfsuid(file_id(field(&status, "\nUid:")));
    return use_capabilities(effective);
}

int connect_trap_open_target(const struct trapped_connect *call)
{
    bool is_absolute = call->path[0] == '/';
    const char *in_proc = text_after(call->path, "/proc/self/");
    AUTO_FREE char *start = text_format("/proc/%d/%s", call->thread,
                                        in_proc       ? ""
                                        : is_absolute ? "root"
                                                      : "cwd");
    AUTO_CLOSE int directory = open(start, O_PATH | O_CLOEXEC);
    if (directory < 0 || use_credentials_of(call) < 0)
        return -EPERM;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = is_absolute && !in_proc ? RESOLVE_IN_ROOT : 0};
    AUTO_CLOSE int target = -1;
    /* A rename anywhere on the machine can disturb a look-up that has ".." in it. */
    for (int tries = 0; tries < 100 && target < 0 && (tries == 0 || errno == EAGAIN); tries++)
        target =
            (int)syscall(SYS_openat2, directory, in_proc ? in_proc : call->path, &how, sizeof how);
    bool is_allowed =
        target >= 0 && syscall(SYS_faccessat2, target, "", W_OK, AT_EMPTY_PATH | AT_EACCESS) == 0;
    setfsuid(geteuid());
    use_capabilities(UINT64_MAX);
    return is_allowed ? fd_take(&target) : -EACCES;
}

int connect_trap_connect(const struct trapped_connect *call, const char *path)
{
    AUTO_CLOSE int socket = copy_descriptor(call->thread, PIDFD_OF_THREAD, call->socket);
    AUTO_BUF status = {0};
    if (socket == -EINVAL && read_status(call, &status) == 0)
        socket =
            copy_descriptor((pid_t)strtol(field(&status, "\nTgid:"), NULL, 10), 0, call->socket);
    if (socket < 0)
        return socket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    /* While the call still waits, its pid cannot have passed to another process. */
    if (ioctl(call->trap, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 ||
        connect(socket, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return 0;
}
