/* Commands in a pod that custody cannot run in, each as an exec of the API server's. */
#pragma once

#include "bridge/sandbox/backend.h"

int pod_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error);
enum sandbox_presence pod_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                 struct error *error);
usec_t pod_renew(struct sandbox *sandbox);
