/* One command in a sandbox, seen through to its end. The caller is a subreaper. */
#pragma once

#include "supervisor/sandbox/driver.h"

/* Tells a session's process to end its command at once. */
#define SIGNAL_END_SESSION SIGALRM

struct session {
    struct driver *driver;
    const struct sandbox_command *command;
    int link; /* each byte on it is a signal to pass on, and its end ends the command; or -1 */

    int status;                     /* as a shell would give it; negative if it could not be run */
    enum sandbox_presence presence; /* of what it started, if it was cut short */
    struct error problem;
    struct sandbox_usage usage;
    bool ran_out_of_memory;

    pid_t child;
    struct command_outcome *outcome; /* shared with the child; NULL if the command has no runner */
    int requests;                    /* for the runner, by way of the child */
    bool cut_short;
    bool was_told_to_end; /* by SIGNAL_END_SESSION, before anything else had cut it short */
    bool lost; /* what was attending the command was killed, so the command may be running */
};

/* What a command that ends by itself leaves running stays, for as long as the sandbox does. */
void session_run(struct session *session);
