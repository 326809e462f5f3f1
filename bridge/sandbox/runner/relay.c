#include "bridge/sandbox/runner/relay.h"

#include <fcntl.h>
#include <unistd.h>

#include "helper/base/fd.h"

void relay_open(struct relay *relay, int from, int to, bool is_shared)
{
    relay->pump.source = from;
    relay->pump.outlet = &relay->outlet;
    if (is_shared) {
        relay->outlet.failure = -outlet_open(&relay->outlet, to);
        close(to);
    } else {
        fcntl(to, F_SETFL, O_NONBLOCK);
        relay->outlet.fd = to;
    }
}

void relay_close(struct relay *relay)
{
    pump_free(&relay->pump);
    outlet_close(&relay->outlet);
}

static void on_room(void *outlet, int events)
{
    (void)events;
    outlet_flush(outlet);
}

void relay_watch(struct relay *relay, struct loop *loop)
{
    if (relay->outlet.pending.length > 0)
        loop_watch(loop, relay->outlet.fd, POLLOUT, on_room, &relay->outlet);
    pump_watch(&relay->pump, loop);
}

bool relay_settle(struct relay *relay)
{
    if (relay->outlet.failure && !relay->discards)
        fd_close(&relay->pump.source);
    if ((relay->pump.source < 0 || relay->discards) && relay->outlet.pending.length == 0)
        outlet_close(&relay->outlet);
    return relay->outlet.fd < 0;
}

void relay_cut(struct relay *relay)
{
    pump_catch_up(&relay->pump);
    relay->pump.outlet = NULL;
    relay->discards = true;
}
