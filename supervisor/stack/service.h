/* One service of a stack: a helper run inside the stack's, which reports over a channel. */
#pragma once

#include "supervisor/stack/stack.h"

/* Turns a fork of the driver into the front of service `index`. `handshakes` is the JSON object of
 * those that are up. The descriptors in `held` stay open until the service has been released. */
_Noreturn void service_run(const struct stack *stack, size_t index, const char *handshakes,
                           int channel, struct numbers *held);

/* Adds the secrets that the stack's handshake would reveal if it were `handshakes`. */
void service_learn_secrets(const struct stack *stack, const char *handshakes,
                           struct secrets *secrets);
