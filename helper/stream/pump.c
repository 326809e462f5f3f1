#include "helper/stream/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define CHUNK 65536

/* In a pipe of the usual size, a fast writer and custody would only take turns. */
#define BUSY_PIPE (4 * CHUNK)

int pump_open(struct pump *pump, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    pump->source = ends[0];
    pump->command_end = ends[1];
    if (fcntl(pump->source, F_SETFL, O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot set up a pipe");
    return 0;
}

void pump_free(struct pump *pump)
{
    fd_close(&pump->source);
    fd_close(&pump->command_end);
    if (pump->mask)
        mask_stream_free(pump->mask);
    pump->mask = NULL;
}

static void notify(const struct pump *pump, const char *bytes, size_t length)
{
    if (pump->observer)
        pump->observer(pump->observer_context, bytes, length);
    if (pump->listener)
        pump->listener(pump->context, bytes, length);
}

void pump_finish(struct pump *pump)
{
    if (pump->source < 0)
        return;
    fd_close(&pump->source);
    if (pump->outlet && pump->mask) {
        mask_stream_finish(pump->mask, &pump->outlet->pending);
        outlet_flush(pump->outlet);
    }
    notify(pump, "", 0);
}

/* Takes out the CR that a terminal puts before each LF. */
static void undo_line_ends(const char *bytes, size_t length, struct buf *plain)
{
    for (const char *end; (end = memmem(bytes, length, "\r\n", 2)); bytes = end + 1) {
        buf_add(plain, bytes, (size_t)(end - bytes));
        length -= (size_t)(end + 1 - bytes);
    }
    buf_add(plain, bytes, length);
}

static bool adds_carriage_returns(int terminal)
{
    struct termios modes;
    return tcgetattr(terminal, &modes) == 0 && (modes.c_oflag & OPOST) && (modes.c_oflag & ONLCR);
}

static void deliver(struct pump *pump, const char *bytes, size_t length)
{
    AUTO_BUF plain = {0};
    if (pump->is_terminal)
        undo_line_ends(bytes, length, &plain);
    if (pump->tail)
        tail_feed(pump->tail, plain.data ? plain.data : bytes, plain.data ? plain.length : length);
    notify(pump, bytes, length);
    if (!pump->outlet)
        return;
    if (plain.data && adds_carriage_returns(pump->outlet->fd)) {
        bytes = plain.data;
        length = plain.length;
    }
    pump->has_passed_on = true;
    if (pump->mask)
        mask_stream_feed(pump->mask, bytes, length, &pump->outlet->pending);
    else
        buf_add(&pump->outlet->pending, bytes, length);
    outlet_flush(pump->outlet);
}

/* Returns how many bytes were read. */
static size_t read_once(struct pump *pump)
{
    static char bytes[CHUNK];
    ssize_t count = pump->source < 0 ? -EAGAIN : fd_read(pump->source, bytes, sizeof bytes);
    if (count == CHUNK && !pump->is_busy) {
        pump->is_busy = true;
        if (fcntl(pump->source, F_GETPIPE_SZ) < BUSY_PIPE)
            fcntl(pump->source, F_SETPIPE_SZ, BUSY_PIPE);
    }
    if (count > 0)
        deliver(pump, bytes, (size_t)count);
    else if (count != -EAGAIN)
        pump_finish(pump);
    return count > 0 ? (size_t)count : 0;
}

static void on_readable(void *context, int events)
{
    (void)events;
    read_once(context);
}

void pump_watch(struct pump *pump, struct loop *loop)
{
    if (!pump->outlet || pump->outlet->pending.length == 0)
        loop_watch(loop, pump->source, POLLIN, on_readable, pump);
}

void pump_catch_up(struct pump *pump)
{
    int waiting = 0;
    if (pump->source < 0 || ioctl(pump->source, FIONREAD, &waiting) < 0)
        return;
    /* A terminal counts only part of what it holds. */
    waiting += pump->is_terminal ? BUSY_PIPE : 0;
    /* One read past what is waiting finds the end of the stream, if it has come. */
    for (size_t total = 0, count = 1; count > 0 && total <= (size_t)waiting; total += count)
        count = read_once(pump);
}
