/* `custody exec --shell`: carrying the directory and the exported variables from one command to the
 * next, in a file inside the sandbox. It needs only a POSIX sh there. */
#pragma once

#include "helper/base/texts.h"

struct carry {
    const char *file;
    const struct texts *settings; /* this command's own --env, which wins over what was carried */
    bool has_directory;           /* and so does its --cwd */
};

/* Replaces `argv` by a shell that runs it: a single word as shell text, several as they are. */
void carry_wrap(const struct carry *carry, struct texts *argv);
