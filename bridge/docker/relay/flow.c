#include "bridge/docker/relay/flow.h"

#include <errno.h>
#include <sys/socket.h>

#define CHUNK ((size_t)256 << 10)

void flow_read(struct flow *flow, int from)
{
    ssize_t count = recv(from, buf_reserve(&flow->in, CHUNK), CHUNK, MSG_DONTWAIT);
    if (count > 0)
        buf_resize(&flow->in, flow->in.length + (size_t)count);
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        flow->ended = true;
}

void flow_pass(struct flow *flow, size_t count)
{
    if (count == flow->in.length && flow->out.length == 0) {
        struct buf empty = flow->out;
        flow->out = flow->in;
        flow->in = empty;
    } else {
        buf_add(&flow->out, flow->in.data, count);
        buf_consume(&flow->in, count);
    }
}

void flow_write(struct flow *flow, int to)
{
    if (!flow->broken && flow->sent < flow->out.length) {
        ssize_t count = send(to, flow->out.data + flow->sent, flow->out.length - flow->sent,
                             MSG_DONTWAIT | MSG_NOSIGNAL);
        flow->sent += count > 0 ? (size_t)count : 0;
        flow->broken = count < 0 && errno != EAGAIN && errno != EINTR;
    }
    if (flow->broken || flow->sent == flow->out.length) {
        buf_resize(&flow->out, 0);
        flow->sent = 0;
    }
}

void flow_close(struct flow *flow, int to)
{
    if (!flow->closed && flow->out.length == 0) {
        shutdown(to, SHUT_WR);
        flow->closed = true;
    }
}
