#include "helper/process/signals.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/units.h"

static bool stays_ignored(int signal)
{
    struct sigaction current;
    return (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT) &&
           sigaction(signal, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
}

/* The C library refuses its own two signals, which can be inherited as ignored all the same. */
static void set_default(int signal)
{
    const unsigned long default_action[8] = {0};
    syscall(SYS_rt_sigaction, signal, default_action, NULL, _NSIG / 8);
}

static sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

int signals_capture(struct error *error)
{
    sigset_t captured;
    sigfillset(&captured);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&captured, faults[i]);
    for (int signal = SIGHUP; signal <= SIGQUIT; signal++)
        if (stays_ignored(signal))
            sigdelset(&captured, signal);
    sigprocmask(SIG_SETMASK, &captured, NULL);
    /* While CHLD is ignored the kernel throws exit statuses away. */
    set_default(SIGCHLD);

    int fd = signalfd(-1, &captured, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_from_errno(error, "cannot watch for signals") : fd;
}

void signals_capture_also(int fd, int signal)
{
    sigset_t captured = only(signal);
    sigprocmask(SIG_BLOCK, &captured, NULL);
    sigprocmask(SIG_BLOCK, NULL, &captured);
    signalfd(fd, &captured, 0);
}

bool signals_read(int fd, struct signalfd_siginfo *signal)
{
    return fd_read(fd, signal, sizeof *signal) == sizeof *signal;
}

bool signals_read_leaving_stops(struct signalfd_siginfo *signal)
{
    static const int stops[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        sigdelset(&set, stops[i]);
    siginfo_t info = {0};
    if (sigtimedwait(&set, &info, &(struct timespec){0}) < 0 && sigpending(&set) == 0)
        for (size_t i = 0; i < COUNT_OF(stops) && info.si_signo == 0; i++)
            info.si_signo = sigismember(&set, stops[i]) ? stops[i] : 0;
    *signal = (struct signalfd_siginfo){.ssi_signo = (uint32_t)info.si_signo,
                                        .ssi_code = info.si_code,
                                        .ssi_pid = (uint32_t)info.si_pid};
    return info.si_signo != 0;
}

bool signals_consume(int signal)
{
    sigset_t set = only(signal);
    return sigtimedwait(&set, NULL, &(struct timespec){0}) == signal;
}

static void pass_over(int signal)
{
    (void)signal;
}

void signals_reset(bool keep_ignored)
{
    /* The parent waits for the exec, so a stop before it would stop them both. A handler lasts just
     * that long. */
    const struct sigaction until_exec = {.sa_handler = pass_over, .sa_flags = SA_RESTART};
    for (int signal = 1; signal < _NSIG; signal++) {
        if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
            sigaction(signal, &until_exec, NULL);
        else if (!keep_ignored || !stays_ignored(signal))
            set_default(signal);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void signals_let_act(int signal)
{
    sigset_t set = only(signal);
    set_default(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void signals_suffer(pid_t target, int signal)
{
    set_default(signal);
    kill(target, signal);
    signals_let_act(signal);
}

bool signals_ask_to_end(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

bool signals_can_be_passed(int signal)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (signal == faults[i])
            return false;
    bool is_job_control = signal >= SIGCONT && signal <= SIGTTOU;
    return signal != SIGKILL && signal != SIGCHLD && signal != SIGNAL_STOP_RUN && !is_job_control;
}

bool signals_concern_command(int signal)
{
    return signals_ask_to_end(signal) || signal == SIGUSR1 || signal == SIGUSR2;
}

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT",   [SIGILL] = "ILL",
    [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",     [SIGFPE] = "FPE",
    [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV",   [SIGUSR2] = "USR2",
    [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",   [SIGXCPU] = "XCPU",
    [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",   [SIGWINCH] = "WINCH", [SIGPWR] = "PWR",
};

struct signal_name signal_name(int signal)
{
    struct signal_name name;
    if (signal > 0 && (size_t)signal < COUNT_OF(names) && names[signal])
        snprintf(name.text, sizeof name.text, "SIG%s", names[signal]);
    else
        snprintf(name.text, sizeof name.text, "SIG%d", signal);
    return name;
}

bool signal_parse(const char *text, int *signal)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    int64_t number = 0;
    if (strncasecmp(name, "RTMIN+", 6) == 0 &&
        parse_number(name + 6, 0, SIGRTMAX - SIGRTMIN, &number))
        number += SIGRTMIN;
    else if (!parse_number(name, 1, SIGRTMAX, &number))
        for (size_t i = 1; i < COUNT_OF(names); i++)
            number = names[i] && strcasecmp(names[i], name) == 0 ? (int64_t)i : number;
    if (number > 0)
        *signal = (int)number;
    return number > 0;
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
