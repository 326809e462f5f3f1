/* What the tool gateway is sent to run a command: a line for its shell, and all of the input. */
#pragma once

#include "bridge/sandbox/backend.h"

#define MANAGED_INPUT_LIMIT ((size_t)8 << 20)

struct managed_request {
    struct buf line;
    struct buf input;
};

#define AUTO_MANAGED_REQUEST __attribute__((cleanup(managed_request_free))) struct managed_request

void managed_request_free(struct managed_request *request);

/* Reads stdin to its end. Gives up with -EINTR once `*signal` is not 0. */
int managed_request_make(struct managed_request *request, const struct sandbox *sandbox,
                         const struct sandbox_command *command, const _Atomic unsigned char *signal,
                         struct error *error);
