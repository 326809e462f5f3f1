#include "helper/stream/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/process/process.h"

void terminal_open(struct terminal *terminal)
{
    terminal->job = getpgrp();
    /* A job outside this PID namespace has no number, so it could not be given the terminal back.
     */
    terminal->fd =
        terminal->job > 0 ? open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
}

static bool has_stand_in(const struct terminal *terminal)
{
    return terminal->pty_owner && terminal->pty_owner == getpid();
}

bool terminal_is_at(int fd, const struct terminal *terminal)
{
    unsigned device = 0;
    unsigned own = 0;
    return fd >= 0 && terminal->fd >= 0 && ioctl(fd, TIOCGDEV, &device) == 0 &&
           ioctl(terminal->fd, TIOCGDEV, &own) == 0 && device == own;
}

void terminal_stand_in(struct terminal *terminal, int pty, pid_t observer)
{
    terminal->pty_owner = getpid();
    terminal->pty = pty;
    terminal->observer = observer;
}

int terminal_of_commands(const struct terminal *terminal)
{
    return has_stand_in(terminal) ? terminal->pty : terminal->fd;
}

bool terminal_job_is_in_foreground(const struct terminal *terminal)
{
    struct process observer;
    if (!has_stand_in(terminal))
        return terminal->fd >= 0 && tcgetpgrp(terminal->fd) == terminal->job;
    return process_read(terminal->observer, &observer) == 0 && observer.foreground == terminal->job;
}

void terminal_give_up(struct terminal *terminal)
{
    terminal->lent = false;
    tcsetpgrp(terminal->pty, getpid());
}

bool terminal_is_held_by(const struct terminal *terminal, pid_t group)
{
    if (group == terminal->job)
        return terminal_job_is_in_foreground(terminal) &&
               !(has_stand_in(terminal) && terminal->lent);
    return terminal->fd >= 0 && tcgetpgrp(terminal_of_commands(terminal)) == group;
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
    if (has_stand_in(terminal) && tcgetattr(terminal->fd, &terminal->modes_before_loan) == 0) {
        struct termios raw = terminal->modes_before_loan;
        cfmakeraw(&raw);
        tcsetattr(terminal->fd, TCSANOW, &raw);
    }
    terminal->lent = true;
    return true;
}

bool terminal_lend(struct terminal *terminal, pid_t group)
{
    return terminal_prepare_loan(terminal) && tcsetpgrp(terminal_of_commands(terminal), group) == 0;
}

/* Modes that the command set and left stay, as they would on the user's terminal. */
static void leave_raw_mode(const struct terminal *terminal)
{
    struct termios left = terminal->modes;
    tcgetattr(terminal->pty, &left);
    bool is_changed = left.c_lflag != terminal->modes.c_lflag ||
                      left.c_iflag != terminal->modes.c_iflag ||
                      left.c_oflag != terminal->modes.c_oflag ||
                      memcmp(left.c_cc, terminal->modes.c_cc, sizeof left.c_cc) != 0;
    tcsetattr(terminal->fd, TCSANOW, is_changed ? &left : &terminal->modes_before_loan);
}

bool terminal_reclaim(struct terminal *terminal, pid_t group)
{
    pid_t holder = terminal->lent ? tcgetpgrp(terminal_of_commands(terminal)) : -1;
    if (holder <= 0 || (holder != group && (kill(-holder, 0) == 0 || errno != ESRCH)))
        return false;
    if (has_stand_in(terminal)) {
        if (terminal_job_is_in_foreground(terminal))
            leave_raw_mode(terminal);
        terminal_give_up(terminal);
        return true;
    }
    terminal->lent = false;
    return tcsetpgrp(terminal->fd, terminal->job) == 0;
}

void terminal_restore_modes(const struct terminal *terminal)
{
    if (terminal->has_modes && terminal_is_held_by(terminal, terminal->job))
        tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
}
