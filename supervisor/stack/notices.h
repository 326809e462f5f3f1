/* What a stack's driver tells the keeper beside the handshake, over a channel. */
#pragma once

#include "supervisor/stack/stack.h"

enum notice {
    NOTICE_HANDSHAKES, /* of the services that are up so far, for the secrets in them */
    NOTICE_MESSAGE,    /* lines for the user */
    NOTICE_FAILURE,    /* a service has not come up, or has ended before it was asked to */
    NOTICE_LEAK,       /* a service with `fail-on-leak` has left something */
};

/* In the driver. `text` is NULL where the notice has none. */
void notices_send(const struct stack *stack, enum notice notice, const char *text);

/* In the keeper: acts on those that have come. */
void notices_receive(struct stack *stack);
