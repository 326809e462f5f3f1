/* What is put into a container before it starts. */
#pragma once

#include "bridge/sandbox/docker/plan.h"

/* Uploads custody-static if the plan has it, and makes the folders that the image lacks. */
int upload_to(struct docker_client *client, const struct sandbox *sandbox,
              const struct docker_plan *plan, const struct json *container, struct error *error);

/* Adds the places of the volumes that are root's when new, though another user has to work in them.
 * The upload opens them to all, unless the root is read-only or Podman has used them before. */
void upload_closed_volumes(const struct sandbox *sandbox, const struct docker_plan *plan,
                           const struct json *container, struct texts *places);
