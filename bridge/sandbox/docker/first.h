/* The container's first process: a shell that lasts until it reads the end of its stdin.
 *
 * An exec starts the engine's runtime once more, which takes a fifth as long as the container. So a
 * sandbox's only command, if it has no input, is sent to that shell instead. */
#pragma once

#include "bridge/sandbox/docker/client.h"

/* Shell text that runs the command, and leaves `status`, with stderr on descriptor 3. Signals for
 * the command's group leave the shell be, and it does not remark on the command's death. */
#define FIRST_RUN_AND_TELL(command)                                                                \
    "trap : HUP INT QUIT TERM USR1 USR2; exec 3>&2 2>/dev/null; (exec 2>&3 3>&-; " command "); "   \
    "status=$?; trap '' HUP INT QUIT TERM USR1 USR2; "

/* `sandbox->state`, where the shell runs the command. */
struct first {
    char *line;     /* that makes it do so */
    char *token;    /* that it then writes to both streams, with the status */
    bool has_line;  /* all of it was sent */
    struct raw raw; /* its three streams */
};

/* Before the create: decides whether it is to run the command. */
void first_plan(struct sandbox *sandbox, const struct docker_client *client);

/* The shell's script, for `sh -c`, to be freed. */
char *first_script(const struct sandbox *sandbox);

/* Before the start: takes hold of its stdin, until this process ends, and sends it any command. */
int first_attach(struct sandbox *sandbox, struct error *error);

/* Tells it to end, if this process holds its stdin. Returns whether it did. */
bool first_dismiss(const struct sandbox *sandbox);

/* Whether anything could be read from descriptor 0. */
bool first_has_input(void);
