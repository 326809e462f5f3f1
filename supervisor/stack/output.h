/* A service's output on its way to the stack's tail and --log: masked, in whole lines, and each
 * after the service's name. */
#pragma once

#include "supervisor/run/run.h"

/* In the service's front, once its streams are open. `fd` is the pipe that the stack's keeper
 * reads, which it does without pause for as long as the service lives. */
void service_output_copy(struct run *run, const char *name, int fd);
