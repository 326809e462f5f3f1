/* Finding what there is of a sandbox on its engine, and removing it.
 *
 * The handle has the container's "id" and its anonymous "volumes" once they are known, and has
 * "creating" from before a create is sent until it is answered. */
#pragma once

#include "bridge/sandbox/docker/client.h"

/* The sandbox's container, by its id or else by its name and label; NULL if there is none. */
int remains_find(struct docker_client *client, const struct sandbox *sandbox,
                 const struct json **container, struct error *error);

/* Puts an inspected container and its anonymous volumes in the handle, and records that. */
int remains_adopt(struct docker_client *client, struct sandbox *sandbox,
                  const struct json *container, struct error *error);

int remains_destroy(struct sandbox *sandbox, struct error *error);
enum sandbox_presence remains_look(struct sandbox *sandbox, struct error *why);
char *remains_remedy(const struct sandbox *sandbox);
