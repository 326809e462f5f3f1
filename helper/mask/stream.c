#include "helper/mask/stream.h"

#include "helper/mask/formats.h"
#include "helper/mask/scanner.h"

/* Token formats are masked first: masking a piece that a token shares with a known secret, such
 * as the header of a JWT, would hide its format. Positions count the bytes that come out of that.
 */
struct mask_stream {
    struct secrets *secrets;
    size_t known;            /* how many secrets the scanner was made for */
    struct scanner *scanner; /* NULL while there are none */
    struct format_filter *formats;
    struct buf opening;  /* kept from `formats`, which would pass these first bytes of a token */
    struct buf filtered; /* by `formats`, just now */
    bool has_output;
    bool holds_pieces;
    struct spans found; /* not yet written */
    struct buf kept;    /* the end of what earlier feeds brought */
    uint64_t fed;       /* the end of `kept` */
    uint64_t written;   /* all before this has been passed or masked */
    uint64_t masked;    /* the end of what the last mask stands for */
};

struct mask_stream *mask_stream_new(struct secrets *secrets)
{
    struct mask_stream *stream = memory_new(sizeof *stream);
    stream->secrets = secrets;
    stream->formats = format_filter_new();
    return stream;
}

void mask_stream_hold_pieces(struct mask_stream *stream)
{
    stream->holds_pieces = true;
}

void mask_stream_free(struct mask_stream *stream)
{
    if (!stream)
        return;
    scanner_free(stream->scanner);
    format_filter_free(stream->formats);
    buf_free(&stream->opening);
    buf_free(&stream->filtered);
    spans_free(&stream->found);
    buf_free(&stream->kept);
    free(stream);
}

static uint64_t kept_start(const struct mask_stream *stream)
{
    return stream->fed - stream->kept.length;
}

/* New secrets renumber the states, so the matches in progress are found again. */
static void learn_secrets(struct mask_stream *stream)
{
    if (stream->known == secrets_count(stream->secrets))
        return;
    stream->known = secrets_count(stream->secrets);
    scanner_free(stream->scanner);
    struct search search = {secrets_patterns(stream->secrets), &stream->found, .live = true,
                            .eager = !stream->holds_pieces};
    stream->scanner = scanner_new(search, kept_start(stream));
    scanner_feed(stream->scanner, stream->kept.data, stream->kept.length);
}

/* Passes the text up to `end`, which goes on from what is kept into the `fresh` bytes. */
static void pass(struct mask_stream *stream, const char *fresh, uint64_t end, struct buf *out)
{
    uint64_t kept_end = earlier(end, stream->fed);
    if (stream->written < kept_end) {
        buf_add(out, stream->kept.data + (stream->written - kept_start(stream)),
                (size_t)(kept_end - stream->written));
        stream->written = kept_end;
    }
    if (stream->written < end) {
        buf_add(out, fresh + (stream->written - stream->fed), (size_t)(end - stream->written));
        stream->written = end;
    }
}

/* A mask is written as soon as its start is certain. What later overlaps it is swallowed, so an
 * endless chain of matches needs no memory. */
static void write_until(struct mask_stream *stream, const char *fresh, uint64_t hold,
                        struct buf *out)
{
    size_t count = 0;
    for (; count < stream->found.count && stream->found.items[count].start <= hold; count++) {
        struct span span = stream->found.items[count];
        if (span.end <= stream->written)
            continue;
        pass(stream, fresh, span.start, out);
        if (span.start >= stream->masked || stream->written > stream->masked)
            buf_add_text(out, MASK_TEXT);
        stream->written = stream->masked = span.end;
    }
    spans_drop_first(&stream->found, count);
    pass(stream, fresh, hold, out);
}

static void keep(struct mask_stream *stream, const char *fresh, size_t length)
{
    uint64_t reach = scanner_reach(stream->scanner);
    size_t unneeded = (size_t)(earlier(reach, stream->fed) - kept_start(stream));
    /* Waiting for half keeps the copying linear when a long match is fed in small pieces. */
    if (unneeded >= stream->kept.length - unneeded)
        buf_consume(&stream->kept, unneeded);
    size_t skipped = reach > stream->fed ? (size_t)(reach - stream->fed) : 0;
    buf_add(&stream->kept, fresh + skipped, length - skipped);
    stream->fed += length;
}

static void mask_filtered(struct mask_stream *stream, struct buf *out)
{
    struct buf *text = &stream->filtered;
    if (text->length == 0)
        return;
    scanner_feed(stream->scanner, text->data, text->length);
    write_until(stream, text->data, scanner_hold(stream->scanner), out);
    keep(stream, text->data, text->length);
    buf_resize(text, 0);
}

/* How many of the last bytes, fewer than a gram, begin a known secret. */
static size_t opening_length(struct secrets *secrets, const char *bytes, size_t length)
{
    const struct matcher *matcher = &secrets_patterns(secrets)->matchers[FORM_PLAIN];
    uint32_t state = MATCHER_ROOT;
    for (size_t at = length < WINDOW_BYTES ? 0 : length - WINDOW_BYTES; at < length; at++)
        state = is_line_end(bytes[at]) ? MATCHER_ROOT
                                       : matcher_step(matcher, state, (uint8_t)bytes[at]);
    return matcher->nodes[state].depth < GRAM_BYTES ? matcher->nodes[state].depth : 0;
}

void mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t length, struct buf *out)
{
    if (length == 0)
        return;
    stream->has_output = true;
    learn_secrets(stream);
    if (!stream->scanner) {
        format_filter_feed(stream->formats, bytes, length, out);
        return;
    }
    AUTO_BUF joined = stream->opening;
    stream->opening = (struct buf){0};
    if (joined.length > 0) {
        buf_add(&joined, bytes, length);
        bytes = joined.data;
        length = joined.length;
    }
    size_t count = length - opening_length(stream->secrets, bytes, length);
    if (count < length)
        buf_add(&stream->opening, bytes + count, length - count);
    format_filter_feed(stream->formats, bytes, count, &stream->filtered);
    mask_filtered(stream, out);
}

void mask_stream_finish(struct mask_stream *stream, struct buf *out)
{
    if (stream->has_output)
        learn_secrets(stream);
    if (!stream->scanner) {
        format_filter_finish(stream->formats, out);
        return;
    }
    format_filter_feed(stream->formats, stream->opening.data, stream->opening.length,
                       &stream->filtered);
    buf_free(&stream->opening);
    format_filter_finish(stream->formats, &stream->filtered);
    mask_filtered(stream, out);
    scanner_finish(stream->scanner);
    write_until(stream, "", stream->fed, out);
}
