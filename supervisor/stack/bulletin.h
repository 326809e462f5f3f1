/* The handshakes of the services that are up, in memory that all of a stack's processes share. A
 * service reads it to mask the secrets of those that came up after it had started. */
#pragma once

#include "supervisor/stack/stack.h"

/* In the stack's front. */
int bulletin_open(struct stack *stack, struct error *error);
void bulletin_close(struct stack *stack);

/* In the driver, before anything that could use the handshake is started. */
void bulletin_post(const struct stack *stack, size_t index, const char *handshake);

/* In the front of service `index`, once all else observes its streams. From then on `run` learns
 * the others' secrets before it looks at any output. */
void bulletin_follow(const struct stack *stack, size_t index, struct run *run);
