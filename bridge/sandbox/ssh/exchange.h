/* Running a script in a login, and carrying its streams. */
#pragma once

#include "bridge/sandbox/ssh/login.h"

/* Runs the script and returns its status, or -ENOLINK if it is not known to have ended. `input`, or
 * NULL, begins its stdin. The script runs in the login's own shell, so it must not exit.
 *
 * The login takes another script afterwards, unless this one read its stdin. */
int exchange_run(struct login *login, const char *script, const struct buf *input,
                 struct error *error);

/* Starts a script that takes the session over, and returns once it has begun. `early` gets what has
 * been read of its stdout already. */
int exchange_hand_over(struct login *login, const char *script, struct buf *early,
                       struct error *error);

/* The last line of what an output has kept, to be freed; or NULL. */
char *exchange_last_line(const struct login_output *output);
