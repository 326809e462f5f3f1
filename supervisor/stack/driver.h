/* The helper of a stack. It starts the services as far as `after` allows, gives one handshake for
 * them all, and stops them in reverse when its stdin ends or one of them fails. */
#pragma once

#include "supervisor/stack/stack.h"

/* The body of the run's command. `context` is the struct stack. */
int stack_driver_main(void *context);
