/* `custody exec --shell`: carrying a shell's state from one command to the next, in a file inside
 * the sandbox. It needs only a POSIX sh there, and uses bash where there is one. */
#pragma once

#include "helper/base/texts.h"

struct shell_state {
    const char *file;
    const struct texts *settings; /* this command's own --env, which wins over what was carried */
    bool has_directory;           /* and so does its --cwd */
};

/* Replaces `argv` by a shell that runs it: a single word as shell text, several as they are. */
void shell_state_wrap(const struct shell_state *state, struct texts *argv);
