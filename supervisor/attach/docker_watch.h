/* --docker, where clients can bypass the relay: the engine is watched for what they make. The
 * watcher is a child of the relay, so it too is outside the run's tree. */
#pragma once

#include "supervisor/run/run.h"

/* In the front, before it forks the keeper. */
int docker_watching_open(struct run *run, struct error *error);

/* In the relay, before it closes what it inherited: starts the watcher. */
void docker_watching_start(const struct run *run);

/* In the front and the keeper: closes the watcher's end of the control socket. */
void docker_watching_close_inherited(struct run *run);

/* Has the watcher take its first look. It needs the state of docker_attachment. */
extern const struct attachment docker_watch_attachment;

/* Once the tree is empty, and before the relay is ended. */
void docker_watching_finish(struct run *run);
