/* The TCP ports that processes listen on, as /proc shows them. */
#pragma once

#include <sys/types.h>

/* Calls `visit` for each listening socket that the process has open. */
void listeners_of_process(pid_t pid, void (*visit)(void *context, int port), void *context);
