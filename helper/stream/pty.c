#include "helper/stream/pty.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "helper/base/fd.h"

int pty_open_pair(int *ours)
{
    *ours = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (*ours < 0 || unlockpt(*ours) < 0)
        return -1;
    return ioctl(*ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

bool pty_open_for_output(struct pump *pump)
{
    /* Large enough that programs neither wrap their lines nor wait in a pager. */
    const struct winsize size = {.ws_row = 10000, .ws_col = 500};
    struct termios modes;
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = pty_open_pair(&ours);
    if (theirs < 0 || tcgetattr(theirs, &modes) < 0)
        return false;
    cfmakeraw(&modes);
    if (tcsetattr(theirs, TCSANOW, &modes) < 0 || ioctl(ours, TIOCSWINSZ, &size) < 0)
        return false;
    pump->source = fd_take(&ours);
    pump->command_end = fd_take(&theirs);
    pump->is_terminal = true;
    return true;
}

bool pty_open(struct pty *pty, int fd, struct pump *pump)
{
    struct termios modes;
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = pty_open_pair(&ours);
    if (theirs < 0 || tcgetattr(fd, &modes) < 0 || tcsetattr(theirs, TCSANOW, &modes) < 0)
        return false;
    pty->screen = fd_copy(fd);
    pty->command_end = fd_copy(theirs);
    pty->input.fd = fd_copy(ours);
    if (pty->screen < 0 || pty->command_end < 0 || pty->input.fd < 0) {
        pty_close(pty);
        return false;
    }
    pty_follow_size(pty);
    pump->source = fd_take(&ours);
    pump->command_end = fd_take(&theirs);
    pump->is_terminal = true;
    return true;
}

void pty_close(struct pty *pty)
{
    fd_close(&pty->command_end);
    fd_close(&pty->screen);
    outlet_close(&pty->input);
    pump_free(&pty->keys);
}

bool pty_take_control(struct pty *pty, struct terminal *terminal)
{
    pid_t front = getppid();
    /* The leader of a process group cannot start a session, so it first joins another group. */
    if (!terminal_is_at(pty->screen, terminal) || setpgid(0, terminal->job) < 0 || setsid() < 0 ||
        ioctl(pty->command_end, TIOCSCTTY, 0) < 0) {
        setpgid(0, 0);
        return false;
    }
    terminal_stand_in(terminal, pty->command_end, front);
    pty->terminal = terminal;
    pty->keys.source = fd_copy(terminal->fd);
    pty->keys.outlet = &pty->input;
    return true;
}

bool pty_follow_size(const struct pty *pty)
{
    struct winsize size;
    if (pty->screen >= 0 && ioctl(pty->screen, TIOCGWINSZ, &size) == 0)
        ioctl(pty->input.fd, TIOCSWINSZ, &size);
    return pty->terminal && pty->terminal->lent;
}

void pty_end_input(struct pty *pty, pid_t group)
{
    struct termios modes;
    if (tcsetpgrp(pty->command_end, group) == 0 && tcgetattr(pty->command_end, &modes) == 0)
        buf_add_byte(&pty->input.pending, (char)modes.c_cc[VEOF]);
}

static void on_room(void *outlet, int events)
{
    (void)events;
    outlet_flush(outlet);
}

/* Outside the user's session nothing stops a read, so a shell that has taken its terminal back
 * would be robbed of what is typed. */
static void on_keys(void *context, int events)
{
    struct pty *pty = context;
    if ((events & POLLHUP) || terminal_job_is_in_foreground(pty->terminal))
        pump_catch_up(&pty->keys);
    else
        terminal_give_up(pty->terminal);
}

void pty_watch(struct pty *pty, struct loop *loop)
{
    if (pty->input.pending.length > 0)
        loop_watch(loop, pty->input.fd, POLLOUT, on_room, &pty->input);
    else if (pty->terminal && pty->terminal->lent)
        loop_watch(loop, pty->keys.source, POLLIN, on_keys, pty);
}
