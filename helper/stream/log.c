#include "helper/stream/log.h"

#include <errno.h>
#include <fcntl.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"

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

void log_feed(void *context, const char *bytes, size_t length)
{
    struct log *log = context;
    log->bytes += (int64_t)length;
    if (log->is_cut || log->bytes == 0)
        return;
    if (!log->mask)
        log->mask = mask_stream_new(log->secrets);
    AUTO_BUF masked = {0};
    if (length > 0)
        mask_stream_feed(log->mask, bytes, length, &masked);
    else
        mask_stream_finish(log->mask, &masked);
    keep(log, masked.data, masked.length);
}

void log_free(struct log *log)
{
    if (log->mask)
        mask_stream_free(log->mask);
    fd_close(&log->fd);
    free(log->path);
    *log = LOG_UNUSED;
}
