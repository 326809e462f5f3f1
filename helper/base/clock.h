/* Time. Durations and deadlines are microseconds on the monotonic clock. */
#pragma once

#include <stdint.h>

typedef int64_t usec_t;

#define MILLISECOND ((usec_t)1000)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

usec_t clock_now(void);

/* The deadline `duration` from now; NEVER for NEVER. */
usec_t clock_after(usec_t duration);

/* The time left as poll() wants it: rounded up, 0 once past, -1 for NEVER. */
int clock_poll_timeout(usec_t deadline);

/* Waits out `duration`. Only for retries of things that give no event to wait on. */
void clock_pause(usec_t duration);

static inline usec_t usec_min(usec_t a, usec_t b)
{
    return a < b ? a : b;
}
