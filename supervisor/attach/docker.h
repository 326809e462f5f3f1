/* --docker. The relay is a second child of the front, outside the run's tree, so that it serves the
 * command's own teardown whichever of front and keeper has died, and a fault in it stops neither.
 * Without --docker, nothing here does anything. */
#pragma once

#include "supervisor/run/run.h"

#define RELAY_SOCKET_NAME "/docker.sock"

/* Refuses a run that could not be released for want of libcurl, with selectors too, and a --user to
 * whom the relay would give an engine that they cannot reach themselves. */
int relaying_check(const struct run *run, struct error *error);

/* In the front, before it forks the keeper: makes the socket. */
int relaying_open(struct run *run, struct error *error);

/* After that fork. The front starts the relay; the keeper only lets go of the relay's descriptors.
 */
void relaying_start(struct run *run, bool is_front);

/* In the keeper, once the engine and the label are in the journal. */
void relaying_begin(const struct run *run);

/* Points the command at the relay. */
void relaying_export(const struct run *run, struct texts *environment);

/* Once the tree is empty: ends the relay, waiting only for creates that are under way. */
void relaying_finish(struct run *run);

/* In the front, after the release. */
void relaying_reap(struct run *run);
