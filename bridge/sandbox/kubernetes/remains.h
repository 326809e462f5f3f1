/* Removing a pod, and knowing that its processes are gone.
 *
 * Only the pod's node can tell that, in a status that goes with the pod's object. So the deletion
 * is watched, and what was seen is kept in the handle. */
#pragma once

#include "bridge/sandbox/backend.h"

int pod_destroy(struct sandbox *sandbox, struct error *error);
enum sandbox_presence pod_look(struct sandbox *sandbox, struct error *why);
char *pod_remedy(const struct sandbox *sandbox);
int pod_list(struct sandbox *probe, struct sandboxes *found, struct error *error);
