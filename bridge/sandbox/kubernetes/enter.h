/* Putting custody into a running pod, and linking to it. */
#pragma once

#include "bridge/sandbox/kubernetes/pod.h"

/* Succeeds with no link if custody cannot run there. The pod then lasts while it is renewed. */
int pod_enter(struct sandbox *sandbox, struct error *error);

/* Closes the link, which ends the pod. Returns whether its node said that the stream's process had
 * exited. */
bool pod_leave(struct sandbox *sandbox);
