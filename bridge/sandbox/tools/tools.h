/* Small programs that custody carries, to run in a sandbox as commands do. Each works on stdin and
 * stdout. One that fails says why on stderr, and exits with the errno as its status. */
#pragma once

#include "bridge/sandbox/backend.h"

struct tool {
    const char *name;
    size_t operand_count; /* the least that it takes */

    /* Returns the status to exit with, or a negative errno. */
    int (*run)(char *const *operands, struct error *error);

    /* A script that does the same with the sandbox's own programs, given all of argv; or NULL. */
    const char *fallback;
    const char *feature; /* what to refuse if there is no such script, as the user knows it */
    bool prints_base64;  /* the script does, as text_output.h describes */
};

/* Runs the tool that argv names in this process, and returns the status to exit with. */
int tool_main(char *const *argv);

/* Has the backend's exec run the script that stands in for the tool, or fails with ENOTSUP. */
int tool_fallback(struct sandbox *sandbox, const struct sandbox_command *command,
                  struct error *error);
