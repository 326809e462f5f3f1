#include "helper/base/clock.h"

#include <limits.h>
#include <poll.h>
#include <stddef.h>
#include <time.h>

usec_t clock_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

usec_t clock_after(usec_t duration)
{
    return duration == NEVER ? NEVER : clock_now() + duration;
}

int clock_poll_timeout(usec_t deadline)
{
    if (deadline == NEVER)
        return -1;
    usec_t left = deadline - clock_now();
    return left <= 0 ? 0 : (int)usec_min((left + MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

void clock_pause(usec_t duration)
{
    poll(NULL, 0, clock_poll_timeout(clock_after(duration)));
}
