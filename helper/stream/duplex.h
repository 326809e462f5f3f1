/* Copies between a socket and a pair of streams, each direction until its own end. */
#pragma once

#include <stdbool.h>

/* What comes from `in` goes to `socket`, and what comes from `socket` goes to `out`. It closes `in`
 * and `out`, and leaves the socket non-blocking. SIGPIPE must not be fatal. Returns false if the
 * socket failed, or `interrupt` (or -1) became readable first. */
bool duplex_copy(int socket, int in, int out, int interrupt);
