#include "helper/mask/stream.h"

#include "helper/mask/scanner.h"

/* Positions count bytes from the start of the stream. */
struct mask_stream {
    struct secrets *secrets;
    size_t known;            /* how many secrets the scanner was made for */
    struct scanner *scanner; /* NULL while there are none */
    struct spans found;      /* not yet written */
    struct buf kept;         /* the end of what earlier feeds brought */
    uint64_t fed;            /* the end of `kept` */
    uint64_t written;        /* all before this has been passed or masked */
    uint64_t masked;         /* the end of what the last mask stands for */
};

struct mask_stream *mask_stream_new(struct secrets *secrets)
{
    struct mask_stream *stream = memory_new(sizeof *stream);
    stream->secrets = secrets;
    return stream;
}

void mask_stream_free(struct mask_stream *stream)
{
    if (!stream)
        return;
    scanner_free(stream->scanner);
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
    struct search search = {secrets_patterns(stream->secrets), &stream->found, .live = true};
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

void mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t length, struct buf *out)
{
    if (length == 0)
        return;
    learn_secrets(stream);
    if (!stream->scanner) {
        buf_add(out, bytes, length);
        return;
    }
    scanner_feed(stream->scanner, bytes, length);
    write_until(stream, bytes, scanner_hold(stream->scanner), out);
    keep(stream, bytes, length);
}

void mask_stream_finish(struct mask_stream *stream, struct buf *out)
{
    learn_secrets(stream);
    if (!stream->scanner)
        return;
    scanner_finish(stream->scanner, true);
    write_until(stream, "", stream->fed, out);
}
