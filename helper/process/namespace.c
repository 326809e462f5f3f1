#include "helper/process/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/signals.h"

#define WIND_DOWN SIGUSR1

const char *namespace_remedy(void)
{
    return geteuid() == 0 ? "give its container or service CAP_SYS_ADMIN"
                          : "run as root, or allow unprivileged user namespaces";
}

static int map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1\n", id, id);
    return file_poke(AT_FDCWD, path, line);
}

int namespace_unshare_user(int others)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | others) < 0)
        return -errno;
    int result = file_poke(AT_FDCWD, "/proc/self/setgroups", "deny");
    if (result == 0)
        result = map_to_itself("/proc/self/gid_map", group);
    return result < 0 ? result : map_to_itself("/proc/self/uid_map", user);
}

static int unshare_all(void)
{
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) == 0)
        return 0;
    return errno == EPERM ? namespace_unshare_user(CLONE_NEWPID | CLONE_NEWNS) : -errno;
}

/* Returns whether the holder still has a child. */
static bool reap_all(void)
{
    pid_t reaped = 0;
    do
        reaped = waitpid(-1, NULL, WNOHANG | __WALL);
    while (reaped > 0);
    return reaped == 0;
}

static _Noreturn void hold(const struct namespace_plan *plan)
{
    setpgid(0, 0);
    int kept[] = {plan->lifeline, plan->kept_fd};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capset, &header, none);

    struct pollfd watched[] = {{plan->lifeline, POLLIN, 0}, {signals_capture(NULL), POLLIN, 0}};
    bool winding_down = false;
    while (watched[1].fd >= 0 && !watched[0].revents && (reap_all() || !winding_down)) {
        poll(watched, COUNT_OF(watched), -1);
        /* A sender outside the namespace has no pid in it. */
        struct signalfd_siginfo signal;
        if (signals_read(watched[1].fd, &signal) && signal.ssi_signo == WIND_DOWN &&
            !signal.ssi_pid)
            winding_down = true;
    }
    _exit(EXIT_SUCCESS);
}

/* The kernel stores the pid, so no KILL can leave a child running that was not noted. */
static pid_t fork_sibling(pid_t *noted)
{
    long flags = CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD;
#ifdef __s390__
    return (pid_t)syscall(SYS_clone, 0, flags, noted, 0, 0);
#else
    return (pid_t)syscall(SYS_clone, flags, 0, noted, 0, 0);
#endif
}

/* Mounts made outside still appear inside, and none made inside gets out. */
static int mount_own_proc(struct error *error)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return error_set(error, errno,
                         "--contain pidns: cannot mount /proc: %s (%s, or use --contain auto)",
                         strerror(errno), namespace_remedy());
    return 0;
}

int namespace_enter(const struct namespace_plan *plan, struct error *error)
{
    int result = unshare_all();
    if (result < 0)
        return error_set(
            error, -result,
            "--contain pidns: cannot make a PID namespace: %s (%s, or use --contain auto)",
            strerror(-result), namespace_remedy());
    pid_t holder = fork_sibling(plan->holder);
    if (holder == 0)
        hold(plan);
    if (holder < 0)
        return error_from_errno(error, "cannot start a process");
    if (plan->record && plan->record(plan->context, holder, error) < 0)
        return -EIO;

    pid_t command = fork_sibling(plan->command);
    if (command == 0)
        return mount_own_proc(error);
    if (command < 0)
        return error_from_errno(error, "cannot start a process");
    _exit(EXIT_SUCCESS);
}

void namespace_wind_down(pid_t holder)
{
    if (holder > 0)
        kill(holder, WIND_DOWN);
}
