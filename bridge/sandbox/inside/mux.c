#include "bridge/sandbox/inside/mux.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define MAX_DATA (128 * 1024)

/* With this much unsent, no channel is read and no credit is given. */
#define ENOUGH_UNSENT (128 * 1024)

/* The places in `watched`. */
enum {
    WATCH_IN,
    WATCH_OUT,
    WATCH_OTHER,
    WATCH_CHANNELS
};

static void close_channel(struct mux_channel *channel)
{
    if (channel->is_open)
        fd_close(&channel->fd);
    buf_free(&channel->waiting);
    *channel = (struct mux_channel){0};
}

void mux_free(struct mux *mux)
{
    for (size_t i = 0; i < mux->count; i++)
        close_channel(&mux->channels[i]);
    free(mux->channels);
    free(mux->watched);
    buf_free(&mux->unsent);
}

static bool is_open(const struct mux *mux, size_t number)
{
    return number < mux->count && mux->channels[number].is_open;
}

int mux_find_room(const struct mux *mux)
{
    size_t run = 0;
    for (size_t number = 0; number < MUX_MAX_CHANNELS; number++) {
        run = is_open(mux, number) ? 0 : run + 1;
        if (run == LINK_MAX_CHANNELS)
            return (int)(number + 1 - run);
    }
    return -1;
}

void mux_send(struct mux *mux, enum mux_frame_type type, uint32_t channel, uint32_t value)
{
    buf_add(&mux->unsent, &(struct mux_frame){type, channel, value}, sizeof(struct mux_frame));
}

static void refuse(struct mux *mux, uint32_t number)
{
    struct mux_channel *channel = &mux->channels[number];
    if (channel->sent_refuse)
        return;
    channel->sent_refuse = true;
    buf_free(&channel->waiting);
    shutdown(channel->fd, SHUT_WR);
    mux_send(mux, MUX_REFUSE, number, 0);
}

static void end(struct mux *mux, uint32_t number)
{
    mux->channels[number].sent_end = true;
    mux_send(mux, MUX_END, number, 0);
}

bool mux_attach(struct mux *mux, uint32_t number, int fd)
{
    if (number >= MUX_MAX_CHANNELS || is_open(mux, number)) {
        fd_close(&fd);
        return false;
    }
    if (number >= mux->count)
        mux->channels = memory_resize(mux->channels, number + 1, sizeof *mux->channels);
    while (number >= mux->count)
        mux->channels[mux->count++] = (struct mux_channel){0};
    mux->channels[number] = (struct mux_channel){
        .is_open = true, .fd = fd, .may_send = MUX_WINDOW, .may_come = MUX_WINDOW};
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){MUX_WINDOW}, sizeof(int));
    if (fd < 0) {
        end(mux, number);
        refuse(mux, number);
    }
    return true;
}

/* Returns how much the socket took. */
static size_t deliver(struct mux *mux, uint32_t number, const char *bytes, size_t length)
{
    struct mux_channel *channel = &mux->channels[number];
    ssize_t count = send(channel->fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN)
        refuse(mux, number);
    if (count <= 0)
        return 0;
    channel->uncredited += (uint32_t)count;
    return (size_t)count;
}

static void take_data(struct mux *mux, uint32_t number, const char *bytes, size_t length)
{
    struct mux_channel *channel = &mux->channels[number];
    bool is_next = !channel->sent_refuse && channel->waiting.length == 0;
    size_t taken = is_next ? deliver(mux, number, bytes, length) : 0;
    if (!channel->sent_refuse && taken < length)
        buf_add(&channel->waiting, bytes + taken, length - taken);
}

/* At once, since the next frame may use the number again. */
static void close_if_finished(struct mux_channel *channel)
{
    if (channel->sent_end && channel->sent_refuse && channel->got_end && channel->got_refuse)
        close_channel(channel);
}

static bool take_channel_frame(struct mux *mux, const struct mux_frame *frame)
{
    struct mux_channel *channel = &mux->channels[frame->channel];
    if (frame->type == MUX_DATA && !channel->got_end && frame->value <= channel->may_come) {
        channel->may_come -= frame->value;
        mux->data_left = frame->value;
    } else if (frame->type == MUX_CREDIT && frame->value <= MUX_WINDOW - channel->may_send) {
        channel->may_send += frame->value;
    } else if (frame->type == MUX_END && !channel->got_end) {
        channel->got_end = true;
    } else if (frame->type == MUX_REFUSE && !channel->got_refuse) {
        channel->got_refuse = true;
        shutdown(channel->fd, SHUT_RD);
    } else {
        return false;
    }
    close_if_finished(channel);
    return true;
}

static bool take_frame(struct mux *mux, const struct mux_frame *frame)
{
    if (frame->type == MUX_ALIVE)
        return true;
    if (frame->type == MUX_OPEN || frame->type == MUX_SETUP)
        return mux->obey && mux->obey(mux->context, frame);
    return is_open(mux, frame->channel) && take_channel_frame(mux, frame);
}

bool mux_receive(struct mux *mux, const char *bytes, size_t length)
{
    while (length > 0) {
        size_t wanted = mux->data_left ? mux->data_left : sizeof mux->frame - mux->header_length;
        size_t count = length < wanted ? length : wanted;
        if (mux->data_left) {
            take_data(mux, mux->frame.channel, bytes, count);
            mux->data_left -= (uint32_t)count;
        } else {
            memcpy((char *)&mux->frame + mux->header_length, bytes, count);
            mux->header_length = count == wanted ? 0 : mux->header_length + count;
            if (count == wanted && !take_frame(mux, &mux->frame))
                return false;
        }
        bytes += count;
        length -= count;
    }
    return true;
}

/* What the other side has refused is still read, since closing a socket with unread bytes would
 * give its peer an error in place of the end. */
static void read_channel(struct mux *mux, uint32_t number)
{
    struct mux_channel *channel = &mux->channels[number];
    struct mux_frame frame = {MUX_DATA, number, 0};
    size_t size =
        channel->got_refuse || channel->may_send > MAX_DATA ? MAX_DATA : channel->may_send;
    char *room = buf_reserve(&mux->unsent, sizeof frame + size);
    ssize_t count = recv(channel->fd, room + sizeof frame, size, MSG_DONTWAIT);
    if (count > 0 && !channel->got_refuse) {
        frame.value = (uint32_t)count;
        channel->may_send -= frame.value;
        memcpy(room, &frame, sizeof frame);
        buf_resize(&mux->unsent, mux->unsent.length + sizeof frame + frame.value);
    } else if (count == 0 || (count < 0 && errno != EAGAIN)) {
        end(mux, number);
    }
}

static void acknowledge(struct mux *mux, uint32_t number)
{
    struct mux_channel *channel = &mux->channels[number];
    if (channel->got_end && channel->waiting.length == 0)
        refuse(mux, number);
    if (!channel->sent_refuse && channel->uncredited >= MUX_WINDOW / 4 &&
        mux->unsent.length < ENOUGH_UNSENT) {
        mux_send(mux, MUX_CREDIT, number, channel->uncredited);
        channel->may_come += channel->uncredited;
        channel->uncredited = 0;
    }
    close_if_finished(channel);
}

static struct pollfd watch_channel(const struct mux *mux, const struct mux_channel *channel)
{
    bool has_room = channel->may_send > 0 && mux->unsent.length < ENOUGH_UNSENT;
    short events = (short)((!channel->sent_end && (has_room || channel->got_refuse) ? POLLIN : 0) |
                           (channel->waiting.length > 0 ? POLLOUT : 0));
    return (struct pollfd){events || !channel->sent_refuse ? channel->fd : -1, events, 0};
}

static void serve_channel(struct mux *mux, uint32_t number, const struct pollfd *ready)
{
    struct buf *waiting = &mux->channels[number].waiting;
    if (ready->revents & POLLOUT) {
        size_t taken = deliver(mux, number, waiting->data, waiting->length);
        if (taken > 0)
            buf_consume(waiting, taken);
    }
    if (ready->revents && ready->events & POLLIN)
        read_channel(mux, number);
    if (ready->revents & (POLLHUP | POLLERR))
        refuse(mux, number);
}

static bool flush(struct mux *mux)
{
    if (mux->unsent.length == 0)
        return true;
    ssize_t count = write(mux->out, mux->unsent.data, mux->unsent.length);
    if (count > 0)
        buf_consume(&mux->unsent, (size_t)count);
    return count >= 0 || errno == EAGAIN;
}

/* poll() takes no more entries than the limit on open files, so only open channels have one. */
static nfds_t watch(struct mux *mux, int other)
{
    mux->watched = memory_resize(mux->watched, WATCH_CHANNELS + mux->count, sizeof *mux->watched);
    mux->watched[WATCH_IN] = (struct pollfd){mux->in, POLLIN, 0};
    mux->watched[WATCH_OUT] = (struct pollfd){mux->unsent.length ? mux->out : -1, POLLOUT, 0};
    mux->watched[WATCH_OTHER] = (struct pollfd){other, POLLIN, 0};
    nfds_t count = WATCH_CHANNELS;
    for (size_t i = 0; i < mux->count; i++)
        if (is_open(mux, i))
            mux->watched[count++] = watch_channel(mux, &mux->channels[i]);
    return count;
}

int mux_step(struct mux *mux, int other, usec_t deadline)
{
    bool is_writable = flush(mux);
    for (uint32_t i = 0; i < mux->count; i++)
        if (is_open(mux, i))
            acknowledge(mux, i);
    while (mux->count > 0 && !is_open(mux, mux->count - 1))
        mux->count--;
    nfds_t count = watch(mux, other);
    poll(mux->watched, count, is_writable ? clock_poll_timeout(deadline) : 0);
    const struct pollfd *ready = mux->watched + WATCH_CHANNELS;
    for (uint32_t i = 0; i < mux->count; i++)
        if (is_open(mux, i))
            serve_channel(mux, i, ready++);
    return (mux->watched[WATCH_IN].revents ? MUX_INPUT : 0) |
           (mux->watched[WATCH_OTHER].revents ? MUX_OTHER : 0) | (is_writable ? 0 : MUX_BROKEN);
}

void mux_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
