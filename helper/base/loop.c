#include "helper/base/loop.h"

#include <assert.h>

void loop_watch(struct loop *loop, int fd, short events, loop_handler *handler, void *context)
{
    if (fd < 0)
        return;
    assert(loop->count < LOOP_MAX_WATCHES);
    loop->fds[loop->count] = (struct pollfd){.fd = fd, .events = events};
    loop->handlers[loop->count] = handler;
    loop->contexts[loop->count++] = context;
}

void loop_turn(struct loop *loop, usec_t deadline)
{
    if (poll(loop->fds, loop->count, clock_poll_timeout(deadline)) <= 0)
        return;
    for (size_t i = 0; i < loop->count; i++)
        if (loop->fds[i].revents)
            loop->handlers[i](loop->contexts[i], loop->fds[i].revents);
}
