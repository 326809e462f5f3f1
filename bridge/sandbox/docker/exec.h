/* The engine's exec, which runs the commands of a container that has no custody inside. */
#pragma once

#include "bridge/sandbox/docker/client.h"

#define EXEC_START_BODY "{\"Detach\":false,\"Tty\":false}"

/* The backend's exec. */
int exec_command(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error);

/* Runs a short script of custody's own, and returns its status. NULL is the container's user. */
int exec_script(struct docker_client *client, const struct sandbox *sandbox, const char *user,
                const char *script, struct error *error);

/* Returns the path, to be freed, of an exec of `custody inside` that is yet to start; or NULL. */
char *exec_prepare_inside(struct docker_client *client, const struct sandbox *sandbox,
                          const char *user, struct error *error);

/* Waits a little for the exec at `path` to end, and returns its status. */
int exec_await(struct docker_client *client, const char *path, struct error *error);
