/* What the ssh backend has the other machine's sh do. Each script is to be freed. */
#pragma once

#include "bridge/sandbox/backend.h"

/* The statuses of the scripts that look. The last line printed says why it is not gone. */
enum remote_answer {
    REMOTE_GONE = 0,
    REMOTE_RESTARTED = 10,
    REMOTE_THERE = 11,
    REMOTE_STRANGER = 12,
    REMOTE_BROKEN = 13,
    REMOTE_SCANNED = 14, /* gone, but the copy of custody that held it has left no receipt */
};

/* Prints NAME=VALUE lines: machine, boot, architecture, temporary, files, and custody if that is
 * installed. */
char *remote_survey(void);

/* Makes the scratch folder, or the store of files. */
char *remote_prepare(const struct sandbox *sandbox);

/* Takes custody-static from stdin, and fails if that does not run there. */
char *remote_upload(const struct sandbox *sandbox, int64_t size);

/* Starts what holds a shared sandbox's commands for good, and prints a line as the anchor does. */
char *remote_shared_hold(const struct sandbox *sandbox);

/* Makes this run one of a shared sandbox's users. REMOTE_BROKEN if that has to be made anew. */
char *remote_join(const struct sandbox *sandbox);

/* Prints the line "held", with the id of a run if custody there holds the commands. Then stays
 * while lines keep coming on stdin, and at last removes the sandbox; or, in a shared one, ends this
 * run's unfinished commands. */
char *remote_anchor(const struct sandbox *sandbox);

/* Starts a shell, held and marked, that runs the next script on stdin. */
char *remote_launch(const struct sandbox *sandbox, int64_t command_tag);

/* That next script. NULL if the environment cannot be passed. */
char *remote_command(const struct sandbox *sandbox, const struct sandbox_command *command,
                     struct error *error);

/* Runs `custody inside`, held and marked, on the session's stdin and stdout. */
char *remote_inside(const struct sandbox *sandbox);

char *remote_cancel(const struct sandbox *sandbox, int64_t command_tag, int signal);

/* Looks for the sandbox or the store of files, with `removes` after trying to remove it. */
char *remote_look(const struct sandbox *sandbox, bool removes);
