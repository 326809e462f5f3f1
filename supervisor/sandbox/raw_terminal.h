/* For --tty: the user's terminal is raw while the command's own does the line editing. */
#pragma once

#include <termios.h>

#include "helper/base/texts.h"

struct raw_terminal {
    int fd; /* -1 if stdin is no terminal */
    struct termios modes;
};

#define RAW_TERMINAL_UNUSED ((struct raw_terminal){.fd = -1})

/* Makes stdin raw if it is a terminal, and adds TERM to the settings unless they have it. */
void raw_terminal_begin(struct raw_terminal *terminal, struct texts *settings);
void raw_terminal_end(struct raw_terminal *terminal);
