#include "helper/mask/tail.h"

#include <string.h>

#include "helper/base/quote.h"

/* Kept before the part that is shown, so that a key just outside it still masks its value. */
#define CONTEXT_BYTES 8192

struct tail {
    size_t limit;
    struct buf ring; /* grows until it is full, and is then overwritten from `oldest` on */
    size_t oldest;
    uint64_t total;
};

struct tail *tail_new(size_t limit)
{
    struct tail *tail = memory_new(sizeof *tail);
    tail->limit = limit < SIZE_MAX - CONTEXT_BYTES ? limit : SIZE_MAX - CONTEXT_BYTES;
    return tail;
}

void tail_free(struct tail *tail)
{
    if (tail)
        buf_free(&tail->ring);
    free(tail);
}

void tail_skip(struct tail *tail, uint64_t count)
{
    if (count == 0)
        return;
    buf_resize(&tail->ring, 0);
    tail->oldest = 0;
    tail->total += count;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

void tail_feed(struct tail *tail, const char *bytes, size_t length)
{
    size_t size = tail->limit + CONTEXT_BYTES;
    size_t at = length - smaller(length, size);
    tail->total += length;
    while (at < length) {
        size_t count;
        if (tail->ring.length < size) {
            count = smaller(length - at, size - tail->ring.length);
            buf_add(&tail->ring, bytes + at, count);
        } else {
            count = smaller(length - at, size - tail->oldest);
            memcpy(tail->ring.data + tail->oldest, bytes + at, count);
            tail->oldest = (tail->oldest + count) % size;
        }
        at += count;
    }
}

uint64_t tail_total(const struct tail *tail)
{
    return tail->total;
}

/* The first offset from `at` on that is not inside a character. */
static size_t character_start(const struct buf *text, size_t at)
{
    for (int skipped = 0; skipped < 3 && at < text->length; skipped++, at++) {
        if ((text->data[at] & 0xC0) != 0x80)
            break;
    }
    return at;
}

void tail_copy_unmasked(const struct tail *tail, struct buf *out)
{
    const char *ring = buf_text(&tail->ring);
    buf_add(out, ring + tail->oldest, tail->ring.length - tail->oldest);
    buf_add(out, ring, tail->oldest);
}

static void mask_ring(const struct tail *tail, struct secrets *secrets, struct buf *out)
{
    AUTO_BUF text = {0};
    tail_copy_unmasked(tail, &text);
    if (tail->total > tail->ring.length)
        buf_consume(&text, character_start(&text, 0));
    mask_message(secrets, buf_text(&text), text.length, out);
}

bool tail_render(const struct tail *tail, struct secrets *secrets, struct buf *out)
{
    AUTO_BUF masked = {0};
    AUTO_BUF inert = {0};
    mask_ring(tail, secrets, &masked);
    quote_terminal(&inert, buf_text(&masked), masked.length);
    size_t start = character_start(&inert, inert.length - smaller(inert.length, tail->limit));
    buf_add(out, buf_text(&inert) + start, inert.length - start);
    return start > 0 || tail->total > tail->ring.length;
}
