/* The pod that custody asks for. */
#pragma once

#include "bridge/sandbox/backend.h"

/* How long a pod that has started waits for custody to reach it, at most. */
#define SPEC_REACH_TIMEOUT (300 * SECOND)

int spec_write(const struct sandbox *sandbox, struct buf *body, struct error *error);

/* How long a pod may be unschedulable: the one --set that is not for the pod. */
int spec_schedule_timeout(const struct sandbox_settings *settings, usec_t *timeout,
                          struct error *error);

usec_t spec_ttl(const struct sandbox *sandbox);

/* How often a pod without custody inside checks that it was renewed. */
usec_t spec_check_interval(const struct sandbox *sandbox);
