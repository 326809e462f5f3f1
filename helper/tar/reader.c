#include "helper/tar/reader.h"

#include <errno.h>
#include <string.h>

#include "helper/base/fd.h"

void tar_reader_free(struct tar_reader *reader)
{
    tar_entry_free(&reader->entry);
    free(reader->chunk);
}

static ssize_t take(struct tar_reader *reader, int64_t most, const char **bytes)
{
    if (reader->start == reader->end) {
        if (!reader->chunk)
            reader->chunk = memory_resize(NULL, TAR_CHUNK, 1);
        ssize_t count = fd_read(reader->fd, reader->chunk, TAR_CHUNK);
        if (count <= 0)
            return count < 0 ? count : -ENODATA;
        reader->start = 0;
        reader->end = (size_t)count;
    }
    size_t count = reader->end - reader->start;
    count = most < (int64_t)count ? (size_t)most : count;
    *bytes = reader->chunk + reader->start;
    reader->start += count;
    return (ssize_t)count;
}

/* Drops the bytes if `out` is NULL. */
static int take_exactly(struct tar_reader *reader, int64_t count, struct buf *out)
{
    while (count > 0) {
        const char *bytes = NULL;
        ssize_t taken = take(reader, count, &bytes);
        if (taken < 0)
            return (int)taken;
        if (out)
            buf_add(out, bytes, (size_t)taken);
        count -= taken;
    }
    return 0;
}

ssize_t tar_reader_data(struct tar_reader *reader, const char **bytes)
{
    ssize_t count = reader->left > 0 ? take(reader, reader->left, bytes) : 0;
    reader->left -= count > 0 ? count : 0;
    return count;
}

/* The writer's padding is read too, so that it does not meet a closed pipe. */
static int read_to_end(struct tar_reader *reader)
{
    int result = take_exactly(reader, TAR_MAX_EXTENSION, NULL);
    return result == -ENODATA ? 0 : result < 0 ? result : -EBADMSG;
}

static int read_header(struct tar_reader *reader)
{
    static const char zeros[TAR_BLOCK];
    AUTO_BUF block = {0};
    int result = take_exactly(reader, reader->left, NULL);
    if (result == 0)
        result = take_exactly(reader, (int64_t)tar_padding(reader->entry.size), NULL);
    if (result == 0)
        result = take_exactly(reader, TAR_BLOCK, &block);
    tar_entry_free(&reader->entry);
    reader->left = 0;
    if (result < 0)
        return result;
    if (memcmp(buf_text(&block), zeros, TAR_BLOCK) == 0)
        return read_to_end(reader);
    return tar_header_parse(block.data, &reader->entry) ? 1 : -EBADMSG;
}

static int read_extension(struct tar_reader *reader, struct buf *out)
{
    buf_free(out);
    if (reader->entry.size > TAR_MAX_EXTENSION)
        return -EBADMSG;
    return take_exactly(reader, reader->entry.size, out);
}

int tar_reader_next(struct tar_reader *reader)
{
    struct tar_entry *entry = &reader->entry;
    AUTO_BUF records = {0};
    AUTO_BUF path = {0};
    AUTO_BUF target = {0};
    AUTO_BUF ignored = {0};
    for (;;) {
        int result = read_header(reader);
        if (result <= 0)
            return result;
        struct buf *extension = entry->type == TAR_PAX           ? &records
                                : entry->type == TAR_LONG_PATH   ? &path
                                : entry->type == TAR_LONG_TARGET ? &target
                                : entry->type == TAR_PAX_GLOBAL  ? &ignored
                                                                 : NULL;
        if (!extension)
            break;
        result = read_extension(reader, extension);
        if (result < 0)
            return result;
    }
    if (path.length > 0)
        text_replace(&entry->path, buf_take(&path));
    if (target.length > 0)
        text_replace(&entry->target, buf_take(&target));
    if (!tar_header_apply_pax(&records, entry))
        return -EBADMSG;
    reader->left = entry->size;
    return 1;
}
