/* What a sandbox's container is to be like. */
#pragma once

#include "bridge/sandbox/docker/plan.h"

#define PROGRAM_FOLDER "/.custody"
#define PROGRAM_NAME "custody"
#define PROGRAM PROGRAM_FOLDER "/" PROGRAM_NAME
#define SCRATCH "/run/custody"

/* Sent to a container without custody inside, these stop and continue every process in it but the
 * first. */
#define SIGNAL_FREEZE "SIGUSR1"
#define SIGNAL_THAW "SIGUSR2"

/* Says which setting cannot be had, if any. */
int recipe_check(const struct sandbox_settings *settings, const struct docker_client *client,
                 struct error *error);

/* Writes the body of the create. */
int recipe_write(const struct sandbox *sandbox, const struct docker_client *client,
                 const struct docker_plan *plan, bool with_init, struct buf *body,
                 struct error *error);

/* The volumes that make up a store of files: the workspace's, then the home folder's. */
void recipe_store_volumes(const struct sandbox *files, struct texts *names);
