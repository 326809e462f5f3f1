#include "supervisor/sandbox/raw_terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"

/* In the background this stops, as any program would, until the keeper has lent it the terminal. */
static void await_foreground(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    tcdrain(STDIN_FILENO);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

void raw_terminal_begin(struct raw_terminal *terminal, struct texts *settings)
{
    if (!environment_get(settings, "TERM"))
        environment_set(settings, "TERM", getenv("TERM") ? getenv("TERM") : "xterm");
    if (!isatty(STDIN_FILENO))
        return;
    await_foreground();
    if (tcgetattr(STDIN_FILENO, &terminal->modes) < 0)
        return;
    struct termios raw = terminal->modes;
    cfmakeraw(&raw);
    terminal->fd = fd_copy(STDIN_FILENO);
    tcsetattr(terminal->fd, TCSANOW, &raw);
}

void raw_terminal_end(struct raw_terminal *terminal)
{
    if (terminal->fd >= 0)
        tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
    fd_close(&terminal->fd);
}
