#include "helper/stream/log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"

#define LONGEST_END (4 << 20)

/* Under a smaller limit, the note about the middle would take the place of the output. */
#define LEAST_LIMIT_FOR_AN_END 256

static void store(struct log *log, const char *bytes, size_t length)
{
    if (length > 0 && log->fd < 0 && !log->failure) {
        log->fd = file_create(log->path, O_WRONLY, log->mode);
        log->failure = log->fd < 0 ? -log->fd : 0;
    }
    if (length > 0 && !log->failure)
        log->failure = -fd_write_all(log->fd, bytes, length);
}

static void keep(struct log *log, const char *bytes, size_t length)
{
    log->is_cut = (int64_t)length > log->limit - log->kept;
    length = log->is_cut ? (size_t)(log->limit - log->kept) : length;
    log->kept += (int64_t)length;
    store(log, bytes, length);
}

static void keep_start(struct log *log, const char *bytes, size_t length)
{
    AUTO_BUF masked = {0};
    if (length > 0)
        mask_stream_feed(log->mask, bytes, length, &masked);
    else
        mask_stream_finish(log->mask, &masked);
    keep(log, masked.data, masked.length);
}

static size_t size_of_end(const struct log *log)
{
    return (size_t)(log->limit / 2 < LONGEST_END ? log->limit / 2 : LONGEST_END);
}

/* The middle is never masked, which would slow the command down. So the first bytes that are held
 * may be from inside a secret, and serve only to mask the rest. */
static void mask_end(const struct log *log, struct buf *end)
{
    AUTO_BUF held = {0};
    tail_copy_unmasked(log->end, &held);
    size_t lead = (int64_t)held.length < log->bytes ? SECRET_MAX_BYTES : 0;
    struct mask_stream *mask = mask_stream_new(log->secrets);
    mask_stream_hold_pieces(mask);
    mask_stream_feed(mask, held.data, lead, end);
    buf_free(end);
    mask_stream_feed(mask, held.data + lead, held.length - lead, end);
    mask_stream_finish(mask, end);
    mask_stream_free(mask);
    if (end->length > size_of_end(log))
        buf_consume(end, end->length - size_of_end(log));
}

/* The file is full, so the end is written over the last of it. */
static void keep_end(struct log *log)
{
    AUTO_BUF end = {0};
    AUTO_BUF note = {0};
    mask_end(log, &end);
    buf_format(&note, "\n[custody: the middle of these %lld bytes is left out]\n",
               (long long)log->bytes);
    if (!log->failure && lseek(log->fd, -(off_t)(note.length + end.length), SEEK_CUR) < 0)
        log->failure = errno;
    store(log, note.data, note.length);
    store(log, end.data, end.length);
}

void log_feed(void *context, const char *bytes, size_t length)
{
    struct log *log = context;
    log->bytes += (int64_t)length;
    if (log->bytes == 0)
        return;
    if (!log->mask) {
        log->mask = mask_stream_new(log->secrets);
        if (log->limit >= LEAST_LIMIT_FOR_AN_END)
            log->end = tail_new(size_of_end(log) + SECRET_MAX_BYTES);
    }
    if (!log->is_cut)
        keep_start(log, bytes, length);
    if (log->end && length > 0)
        tail_feed(log->end, bytes, length);
    else if (log->end && log->is_cut)
        keep_end(log);
}

void log_free(struct log *log)
{
    if (log->mask)
        mask_stream_free(log->mask);
    tail_free(log->end);
    fd_close(&log->fd);
    free(log->path);
    *log = LOG_UNUSED;
}
