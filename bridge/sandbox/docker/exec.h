/* Running commands in a sandbox's container. */
#pragma once

#include "bridge/sandbox/docker/client.h"

/* The backend's exec. */
int exec_command(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error);

/* Runs a short script of custody's own, and returns its status. NULL is the container's user. */
int exec_script(struct docker_client *client, const struct sandbox *sandbox, const char *user,
                const char *script, struct error *error);
