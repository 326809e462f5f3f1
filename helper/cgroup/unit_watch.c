#include "helper/cgroup/unit_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"
#include "helper/process/child_call.h"
#include "helper/process/process.h"
#include "helper/process/signals.h"

#define EXIT_TIMEOUT SECOND

static struct child_call watcher = {.fd = -1};
static pid_t owner;

static bool is_systemd(pid_t pid)
{
    struct process process;
    return pid == 1 || (process_read(pid, &process) == 0 && text_equal(process.name, "systemd"));
}

/* systemd signals a process that it started itself, wherever that is. It names it since 248. */
static bool is_known_to_systemd(const char *unit_path)
{
    const char *named = getenv("SYSTEMD_EXEC_PID");
    if (!text_equal(strrchr(unit_path, '.'), ".service") || !is_systemd(getppid()))
        return false;
    return named ? text_equal(named, number_text(getpid()).text) : getsid(0) == getpid();
}

/* A second request would cut the grace period short. Anyone else who signals this process, such as
 * an outer run, has signalled custody too. */
static _Noreturn void watch(void)
{
    setsid();
    fd_close_others(&watcher.fd, 1, true);
    struct pollfd watched[] = {{watcher.fd, 0, 0}, {signals_capture(NULL), POLLIN, 0}};
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    bool has_asked = false;
    while (!watched[0].revents) {
        struct signalfd_siginfo signal;
        poll(watched, COUNT_OF(watched), -1);
        while (signals_read(watched[1].fd, &signal))
            if (!has_asked && signals_ask_to_end((int)signal.ssi_signo) &&
                is_systemd((pid_t)signal.ssi_pid) && getppid() == owner)
                has_asked = kill(owner, (int)signal.ssi_signo) == 0;
    }
    _exit(EXIT_SUCCESS);
}

int unit_watch_start(const char *unit_path, struct error *error)
{
    if (is_known_to_systemd(unit_path))
        return 0;
    owner = getpid();
    watcher = CHILD_CALL_NONE;
    pid_t child = child_call_fork(&watcher, error);
    if (child == 0)
        watch();
    if (child < 0)
        return child;
    if (fcntl(watcher.fd, F_SETOWN, owner) < 0 || fcntl(watcher.fd, F_SETSIG, SIGTERM) < 0 ||
        fcntl(watcher.fd, F_SETFL, O_NONBLOCK | O_ASYNC) < 0)
        return error_from_errno(error, "cannot watch a pipe");
    return 0;
}

void unit_watch_stop(void)
{
    if (watcher.fd < 0 || owner != getpid())
        return;
    fcntl(watcher.fd, F_SETFL, O_NONBLOCK);
    /* One that has died may have been reaped, and its pid be another's. */
    if (!fd_wait(watcher.fd, 0, 0))
        child_call_kill(&watcher, clock_after(EXIT_TIMEOUT));
    child_call_close(&watcher);
}
