#include "supervisor/stack/output.h"

#include <limits.h>

#include "helper/base/fd.h"
#include "helper/stream/colours.h"

#define LONGEST_LINE 65536

struct copy {
    const char *name;
    int fd;
    void (*observer)(void *context, const char *bytes, size_t length); /* the pump's own */
    void *observer_context;
    enum colours_state colours;
    struct mask_stream *mask;
    struct lines lines;
    struct buf pending;
};

static void flush(struct copy *copy)
{
    fd_write_all(copy->fd, copy->pending.data, copy->pending.length);
    buf_resize(&copy->pending, 0);
}

/* A write of up to PIPE_BUF bytes is never mixed with another service's. */
static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct copy *copy = context;
    AUTO_BUF line = {0};
    buf_format(&line, "%s | ", copy->name);
    buf_add(&line, bytes, length);
    buf_add_text(&line, status == LINE_TOO_LONG ? "...\n" : "\n");
    if (copy->pending.length + line.length > PIPE_BUF)
        flush(copy);
    buf_add(&copy->pending, line.data, line.length);
}

static void on_output(void *context, const char *bytes, size_t length)
{
    struct copy *copy = context;
    if (copy->observer)
        copy->observer(copy->observer_context, bytes, length);
    AUTO_BUF text = {0};
    AUTO_BUF masked = {0};
    colours_strip(&copy->colours, bytes, length, &text);
    if (length == 0)
        mask_stream_finish(copy->mask, &masked);
    else
        mask_stream_feed(copy->mask, buf_text(&text), text.length, &masked);
    lines_feed(&copy->lines, buf_text(&masked), masked.length);
    if (length == 0)
        lines_finish(&copy->lines);
    flush(copy);
}

void service_output_copy(struct run *run, const char *name, int fd)
{
    static struct copy copies[STREAM_ERR + 1];
    /* The stdout of any other helper is for its handshake. */
    enum stream first = run->options->ready_checks.count > 0 ? STREAM_OUT : STREAM_ERR;
    for (enum stream stream = first; stream <= STREAM_ERR; stream++) {
        struct pump *pump = &run->pumps[stream];
        struct copy *copy = &copies[stream];
        *copy = (struct copy){
            .name = name,
            .fd = fd,
            .observer = pump->observer,
            .observer_context = pump->observer_context,
            .mask = mask_stream_new(run->secrets),
            .lines = {.limit = LONGEST_LINE, .handler = on_line, .context = copy},
        };
        mask_stream_hold_pieces(copy->mask);
        pump->observer = on_output;
        pump->observer_context = copy;
    }
}
