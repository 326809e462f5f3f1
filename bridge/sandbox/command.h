/* Running a command in a sandbox of any backend: through custody inside where there is a link to
 * it, and else through the backend's own exec. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Runs the command, or the tool, on descriptors 0, 1 and 2, in a process that was forked for it and
 * that may be replaced by it. Returns its status as a shell would give it, or a negative errno if
 * it could not be run: -ENOLINK if the sandbox is lost. Over a link, the command is ended if this
 * process dies. supervisor/sandbox/session.h adds signals, a verified end and measurements. */
int sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command,
                struct error *error);

/* Whether a command can have a runner as its subreaper: see runner/client.h. */
bool sandbox_has_runners(const struct sandbox *sandbox);

/* Runs a command that does nothing, through the backend's exec and in the surroundings of `like`.
 * This process's standard streams become /dev/null. */
int sandbox_probe(struct sandbox *sandbox, const struct sandbox_command *like, struct error *error);
