#include "supervisor/lib/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"

/* P_PIDFD, which glibc names only from 2.36. */
#define BY_PIDFD ((idtype_t)3)
#define START_TICKS_FIELD 22

/* 0 if it cannot be read. */
static unsigned long long read_start_ticks(pid_t pid)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : fd_read(fd, text, sizeof text - 1);
    text[length > 0 ? length : 0] = '\0';
    /* The second field is the name, which may hold spaces and brackets. */
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < START_TICKS_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static int spawn(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions)
{
    char owner[16];
    snprintf(owner, sizeof owner, "%d", getpid());
    char *const argv[] = {"custody", "serve", "--owner", owner, NULL};

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    /* sigfillset() leaves out the C library's own signals, which the child would then ignore. */
    memset(&all, 0xff, sizeof all);

    posix_spawnattr_t attributes;
    int code = posix_spawnattr_init(&attributes);
    if (code != 0)
        return -code;
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setpgroup(&attributes, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    code = posix_spawn(pid, program, actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return -code;
}

int child_spawn(struct child *child, const char *program, const struct descriptors *descriptors,
                struct error *error)
{
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int result = -posix_spawn_file_actions_init(&actions);
    if (result == 0) {
        result = descriptors_arrange(descriptors, &actions);
        if (result == 0)
            result = spawn(&pid, program, &actions);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (result == 0) {
        *child = (struct child){pid, read_start_ticks(pid)};
        return 0;
    }
    const char *advice = result == -ENOENT  ? " (install custody, or set CUSTODY_PROGRAM)"
                         : result == -EBADF ? " (is a kept number past the open-file limit?)"
                                            : "";
    return error_set(error, -result, "cannot start %s: %s%s", program, strerror(-result), advice);
}

/* Whether the pid still names our server, running or not. The first two tests need no descriptor,
 * and alone are fooled only by another child of the host that leads a group and has the pid. */
static bool is_ours(const struct child *child)
{
    siginfo_t info;
    if (child->pid == 0 || waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
        getpgid(child->pid) != child->pid)
        return false;
    unsigned long long ticks = child->start_ticks ? read_start_ticks(child->pid) : 0;
    return ticks == 0 || ticks == child->start_ticks;
}

int child_open(const struct child *child)
{
    /* Opened before the test, so that the test speaks for whichever process was opened. */
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    int code = errno;
    if (!is_ours(child))
        return -ESRCH;
    return pidfd < 0 ? -code : fd_take(&pidfd);
}

static void reap_by_pidfd(int pidfd, usec_t deadline)
{
    if (!fd_wait(pidfd, POLLIN, deadline))
        syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
    siginfo_t info;
    while (waitid(BY_PIDFD, pidfd, &info, WEXITED) < 0 && errno == EINTR)
        continue;
}

/* For a host that is out of descriptors, or under a filter that refuses pidfds. */
static void reap_by_pid(const struct child *child, usec_t deadline)
{
    while (is_ours(child) && waitpid(child->pid, NULL, WNOHANG) == 0) {
        if (clock_now() >= deadline)
            kill(child->pid, SIGKILL);
        clock_pause(MILLISECOND);
    }
}

void child_reap(struct child *child, usec_t deadline)
{
    AUTO_CLOSE int pidfd = child_open(child);
    if (pidfd >= 0)
        reap_by_pidfd(pidfd, deadline);
    else
        reap_by_pid(child, deadline);
    *child = (struct child){0};
}
