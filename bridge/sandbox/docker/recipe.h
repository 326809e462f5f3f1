/* What a sandbox's container is to be like. */
#pragma once

#include "bridge/sandbox/docker/client.h"

#define WORKSPACE "/workspace"
#define SCRATCH "/run/custody"

/* Sent to the container, these stop and continue every process in it but the first. */
#define SIGNAL_FREEZE "SIGUSR1"
#define SIGNAL_THAW "SIGUSR2"

/* Writes the body of the create, or says which setting cannot be had. */
int recipe_write(const struct sandbox *sandbox, const struct docker_client *client, bool with_init,
                 struct buf *body, struct error *error);

/* Whom commands run as, to be freed; NULL for the image's own user. */
char *recipe_user(const struct sandbox_settings *settings);

/* The volumes that make up a store of files: the workspace's, then the home folder's. */
void recipe_store_volumes(const struct sandbox *files, struct texts *names);
