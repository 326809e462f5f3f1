#include "helper/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

void terminal_open(struct terminal *terminal)
{
    terminal->job = getpgrp();
    /* A job outside this PID namespace has no number, so it could not be given the terminal back.
     */
    terminal->fd =
        terminal->job > 0 ? open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
}

bool terminal_is_held_by(const struct terminal *terminal, pid_t group)
{
    return terminal->fd >= 0 && tcgetpgrp(terminal->fd) == group;
}

static bool is_piped(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static bool feeds_a_pipe(void)
{
    return is_piped(STDOUT_FILENO) || is_piped(STDERR_FILENO);
}

bool terminal_job_is_alone(const struct terminal *terminal)
{
    return terminal->fd >= 0 && terminal->job == getpid() && !feeds_a_pipe();
}

static void save_modes(struct terminal *terminal)
{
    if (!terminal->has_modes)
        terminal->has_modes = tcgetattr(terminal->fd, &terminal->modes) == 0;
}

void terminal_save_modes_early(struct terminal *terminal)
{
    if (terminal_is_held_by(terminal, terminal->job) && isatty(STDIN_FILENO) && !feeds_a_pipe())
        save_modes(terminal);
}

bool terminal_prepare_loan(struct terminal *terminal)
{
    if (!terminal_is_held_by(terminal, terminal->job))
        return false;
    save_modes(terminal);
    terminal->lent = true;
    return true;
}

bool terminal_lend(struct terminal *terminal, pid_t group)
{
    return terminal_prepare_loan(terminal) && tcsetpgrp(terminal->fd, group) == 0;
}

bool terminal_reclaim(struct terminal *terminal, pid_t group)
{
    pid_t holder = terminal->lent ? tcgetpgrp(terminal->fd) : -1;
    if (holder <= 0 || (holder != group && (kill(-holder, 0) == 0 || errno != ESRCH)))
        return false;
    terminal->lent = false;
    return tcsetpgrp(terminal->fd, terminal->job) == 0;
}

void terminal_restore_modes(const struct terminal *terminal)
{
    if (terminal->has_modes && terminal_is_held_by(terminal, terminal->job))
        tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
}
