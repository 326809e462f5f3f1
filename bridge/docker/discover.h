/* Finds the engine that the docker CLI would use, from the environment and the CLI's files. */
#pragma once

#include "bridge/docker/endpoint.h"

/* Fills in `endpoint`, which must be freed in any case. Makes no request. An engine that is named
 * but cannot be used is an error: no other is ever put in its place. */
int docker_discover(struct docker_endpoint *endpoint, struct error *error);

/* What the CLI calls the engine: a context's name, or else its address; to be freed. */
char *docker_engine_name(void);

/* The folder of the CLI's files, to be freed. */
char *docker_config_directory(void);

/* Whether that is known to find the usual local socket, without a look in the user database. */
bool docker_is_at_default_socket(void);
