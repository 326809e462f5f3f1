/* Starting and ending commands in a sandbox that has nothing but a POSIX sh and /proc.
 *
 * A command's tag is its soft limit on resident size, in KiB. Linux passes that limit on and shows
 * it, but has never enforced it, so neither setsid nor an empty environment loses it. A process can
 * still reset it, which is why finding none is only a claim. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Adds the argv of a shell that takes the tag, enters the directory (or exits 125, saying why) and
 * executes the command (or exits 126 or 127). The environment is the backend's to pass. If the
 * command has a `linger`, scripts/linger.sh stays behind it. */
void shell_wrap(const struct sandbox_command *command, struct texts *argv);

/* Puts a shell before the arguments, which its script finds in "$@". */
void shell_put_first(struct texts *argv, const char *script);

/* The text, to be freed, as one line of ASCII that `printf %b` turns back. */
char *shell_escape(const char *text);

/* JSON carries only UTF-8. If an argument is not, all become escapes for a shell inside to undo. */
void shell_make_text(struct texts *argv);

/* Refuses a variable that is not UTF-8, in the name of `carrier`. */
int shell_check_text(const struct texts *environment, const char *carrier, struct error *error);

/* A script, to be freed, that sends the signal to each process whose tag is from `first` to `last`
 * and to their descendants. For SIGKILL it goes on for a few seconds until none is left. With
 * SANDBOX_PASSED it signals the command alone. With signal 0 it only looks. It exits 0 if none is
 * left, and else 1, having printed their pids. */
char *shell_kill_script(int64_t first, int64_t last, int signal);
