#include "supervisor/ready/attempts.h"

#include <errno.h>

#define FIRST_TIMEOUT (10 * SECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

struct ready_attempts ready_attempts_begin(void)
{
    return (struct ready_attempts){.timeout = FIRST_TIMEOUT};
}

/* An attempt that hangs must make way for another, and one that is only slow must pass in the end.
 * The pause grows with the wait, so a quick server is seen quickly and a slow one costs little. */
usec_t ready_attempts_fail(struct ready_attempts *attempts, int result)
{
    if (result == -ETIMEDOUT)
        attempts->timeout *= 2;
    if (!attempts->has_failed)
        attempts->began = clock_now();
    attempts->has_failed = true;
    usec_t waited = clock_now() - attempts->began;
    return clock_after(usec_min(READY_INTERVAL + waited / 10, LONGEST_PAUSE));
}
