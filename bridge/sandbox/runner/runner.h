/* A runner: the process in a sandbox that starts one command, carries its streams, and is the
 * subreaper of all that it starts. */
#pragma once

#include <stddef.h>

/* An inside_server: see ../inside/inside.h, and protocol.h for the channels. */
int runner_main(int *channels, size_t count);

/* The process name of one on this machine. */
#define RUNNER_NAME "custody-runner"
