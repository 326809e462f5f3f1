/* A pseudo-terminal that stands between a command and the user's terminal, so that the command's
 * output can be masked and is a terminal all the same.
 *
 * Where the user's terminal is custody's controlling terminal, the keeper makes the pseudo-terminal
 * its own, in a new session. The command then has real job control on it, and while it is in the
 * foreground there, the user's terminal is raw and what is typed is carried over. */
#pragma once

#include "helper/stream/pump.h"
#include "helper/stream/terminal.h"

/* Start from PTY_UNUSED. */
struct pty {
    int command_end;
    int screen;                /* the user's terminal, for its size */
    struct outlet input;       /* custody's end */
    struct pump keys;          /* from the user's terminal to `input` */
    struct terminal *terminal; /* once it is the controlling terminal */
};

#define PTY_UNUSED                                                                                 \
    ((struct pty){.command_end = -1, .screen = -1, .input = OUTLET_CLOSED, .keys = PUMP_UNUSED})

/* Returns the command's end of a new one, or -1. `ours` is non-blocking. */
int pty_open_pair(int *ours);

/* Opens one with the modes and size of the terminal at `fd`, and makes it the source of `pump`.
 * Returns false if the machine has none to give. */
bool pty_open(struct pty *pty, int fd, struct pump *pump);

/* Makes a pseudo-terminal that only carries output, unchanged, the source of `pump`. Returns false
 * if the machine has none to give. */
bool pty_open_for_output(struct pump *pump);

/* Hangs it up, once the pump has closed it too. */
void pty_close(struct pty *pty);

/* Makes it the controlling terminal of this process, if it stands for `terminal`. From then on
 * `terminal` lends it in place of the real one. Returns whether it did. */
bool pty_take_control(struct pty *pty, struct terminal *terminal);

/* Copies the size again. Returns whether the kernel tells the command of it. */
bool pty_follow_size(const struct pty *pty);

/* For when nothing will ever be typed: lets `group` read, and has it find the end of its input. */
void pty_end_input(struct pty *pty, pid_t group);

void pty_watch(struct pty *pty, struct loop *loop);
