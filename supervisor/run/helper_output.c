#include "supervisor/run/helper_output.h"

#include <errno.h>

#include "helper/stream/colours.h"
#include "supervisor/run/helper_log.h"
#include "supervisor/run/streams.h"

#define LONGEST_LINE 65536
#define BRIEF_LINES 20

struct helper_stream {
    struct run *run;
    enum stream stream;
    enum colours_state colours;
    struct lines lines;
    struct mask_stream *mask; /* NULL unless the tail has both streams */
};

struct helper_output {
    struct helper_stream streams[2];
    line_handler *handler;
    void *context;
};

static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct helper_output *output = context;
    if (output->handler)
        output->handler(output->context, status, bytes, length);
}

/* The tail cannot recognise a secret that the other stream has cut in two. */
static void feed_tail(struct helper_stream *from, const struct buf *text, bool has_ended)
{
    AUTO_BUF masked = {0};
    if (has_ended)
        mask_stream_finish(from->mask, &masked);
    else
        mask_stream_feed(from->mask, buf_text(text), text->length, &masked);
    tail_feed(from->run->tail, buf_text(&masked), masked.length);
}

static void on_output(void *context, const char *bytes, size_t length)
{
    struct helper_stream *from = context;
    struct run *run = from->run;
    AUTO_BUF text = {0};
    colours_strip(&from->colours, bytes, length, &text);
    if (run->log)
        helper_log_feed(run, from->stream, text.data, text.length);
    if (from->mask)
        feed_tail(from, &text, length == 0);
    if (length == 0)
        lines_finish(&from->lines);
    else if (run->helper_output->handler)
        lines_feed(&from->lines, text.data, text.length);
}

static void observe(struct run *run, bool feeds_tail)
{
    struct helper_output *output = run->helper_output = memory_new(sizeof *output);
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        output->streams[stream] = (struct helper_stream){
            .run = run,
            .stream = stream,
            .lines = {.limit = LONGEST_LINE, .handler = on_line, .context = output},
            .mask = feeds_tail ? mask_stream_new(run->secrets) : NULL,
        };
        run->pumps[stream].observer = on_output;
        run->pumps[stream].observer_context = &output->streams[stream];
    }
}

int helper_output_open(struct run *run, struct error *error)
{
    struct pump *out = &run->pumps[STREAM_OUT];
    struct pump *err = &run->pumps[STREAM_ERR];
    bool is_server = run->options->ready_checks.count > 0;
    run->tail = tail_new((size_t)run->options->tail);
    err->tail = is_server ? NULL : run->tail;
    if (run->options->log && helper_log_open(run, error) < 0)
        return -EIO;
    if (is_server || run->log)
        observe(run, is_server);
    /* A program that writes to a pipe usually keeps its lines until it has a few thousand bytes. */
    bool has_terminal = is_server && pty_open_for_output(out);
    if (!has_terminal && pump_open(out, error) < 0)
        return -EIO;
    return pump_open(err, error);
}

void helper_output_free(struct run *run)
{
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR && run->helper_output; stream++) {
        struct helper_stream *from = &run->helper_output->streams[stream];
        lines_free(&from->lines);
        if (from->mask)
            mask_stream_free(from->mask);
    }
    free(run->helper_output);
    helper_log_free(run->log);
}

static void keep_last_lines(struct buf *text, int count)
{
    size_t start = text->length - 1;
    while (start > 0 && (text->data[start - 1] != '\n' || --count > 0))
        start--;
    buf_consume(text, start);
}

void helper_output_show(struct run *run, bool is_brief)
{
    AUTO_BUF tail = {0};
    tail_render(run->tail, run->secrets, &tail);
    if (tail.length == 0)
        return;
    if (is_brief)
        keep_last_lines(&tail, BRIEF_LINES);
    streams_say(run, "the end of the %s:",
                run->options->command == COMMAND_STACK ? "services' output"
                : run->options->ready_checks.count > 0 ? "helper's output"
                                                       : "helper's stderr");
    streams_show(run, &tail);
}

void helper_output_listen(struct run *run, line_handler *handler, void *context)
{
    run->helper_output->handler = handler;
    run->helper_output->context = context;
}
