#include "supervisor/outputs/artifacts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/outputs/source.h"

#define CHUNK_BYTES (256 << 10)

struct copier {
    const struct run *run;
    struct artifacts *artifacts;
    const char *destination;
    struct buf path; /* of the entry at hand, masked; empty, or with a slash in front */
    size_t entries;
};

void artifacts_leave_out(struct error *left_out, const char *path, int code)
{
    if (left_out->code)
        return;
    if (code == E2BIG)
        error_set(left_out, code, "there are more than %d files and folders",
                  ARTIFACTS_MAX_ENTRIES);
    else
        error_set(left_out, code, "$CUSTODY_ARTIFACTS%s: %s", strlen(path) < 512 ? path : "/...",
                  code == EFBIG   ? "it does not fit in the --artifact-limit"
                  : code == ELOOP ? "it is a link"
                                  : strerror(code));
}

static int64_t room_left(const struct copier *copier)
{
    return copier->run->options->batch.artifact_limit - copier->artifacts->bytes;
}

/* What is wrong with the destination would be wrong for the next trial too. */
static int fail_to_write(struct copier *copier, int result)
{
    if (result == -ENOSPC || result == -EDQUOT || result == -EIO || result == -EROFS)
        copier->artifacts->failure = -result;
    return result;
}

/* Takes from `original` what has come out of the mask, and returns whether that was the same. */
static bool came_out_unchanged(struct buf *original, const struct buf *masked)
{
    if (masked->length > original->length ||
        memcmp(buf_text(original), buf_text(masked), masked->length) != 0)
        return false;
    buf_consume(original, masked->length);
    return true;
}

/* Returns how many bytes it wrote. Masking can make a file longer. */
static int64_t copy_masked(struct copier *copier, int from, int to)
{
    AUTO_FREE char *chunk = memory_resize(NULL, CHUNK_BYTES, 1);
    AUTO_BUF masked = {0};
    AUTO_BUF original = {0};
    bool is_same = true;
    struct mask_stream *mask = mask_stream_new(copier->run->secrets);
    mask_stream_hold_pieces(mask);
    int64_t written = 0;
    int result = 0;
    for (ssize_t count = 1; count > 0 && result == 0; buf_resize(&masked, 0)) {
        count = fd_read(from, chunk, CHUNK_BYTES);
        if (count > 0)
            mask_stream_feed(mask, chunk, (size_t)count, &masked);
        else
            mask_stream_finish(mask, &masked);
        if (is_same && count > 0)
            buf_add(&original, chunk, (size_t)count);
        is_same = is_same && came_out_unchanged(&original, &masked);
        written += (int64_t)masked.length;
        if (count < 0 || written > room_left(copier))
            result = count < 0 ? (int)count : -EFBIG;
        else
            result = fail_to_write(copier, fd_write_all(to, masked.data, masked.length));
    }
    mask_stream_free(mask);
    copier->artifacts->masked += result == 0 && !is_same;
    return result < 0 ? result : written;
}

static int copy_file(struct copier *copier, int from, const struct stat *status)
{
    if (status->st_size > room_left(copier))
        return -EFBIG;
    mode_t mode = copier->run->options->file_mode;
    AUTO_FREE char *path = TEXT_JOIN(copier->destination, buf_text(&copier->path));
    AUTO_FREE char *parent = path_parent(path);
    int result = file_make_directories(parent, mode);
    AUTO_CLOSE int to = result < 0 ? result : file_create(path, O_WRONLY, mode);
    if (to < 0)
        return fail_to_write(copier, to);
    int64_t written = copy_masked(copier, from, to);
    if (written < 0) {
        unlink(path);
        return (int)written;
    }
    copier->artifacts->files++;
    copier->artifacts->bytes += written;
    return 0;
}

static int list_names(struct copier *copier, int folder, struct texts *names)
{
    AUTO_CLOSE int copy = fd_copy(folder);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing)
        return -errno;
    fd_take(&copy);
    const struct dirent *item;
    for (errno = 0; (item = readdir(listing)); errno = 0) {
        if (text_equal(item->d_name, ".") || text_equal(item->d_name, ".."))
            continue;
        if (++copier->entries > ARTIFACTS_MAX_ENTRIES)
            break;
        texts_add(names, item->d_name);
    }
    int result = item ? -E2BIG : -errno;
    closedir(listing);
    return result;
}

static void copy_entry(struct copier *copier, int folder, const char *name, int depth);

/* In the order of their names, so that each repeat keeps the same ones. */
static int copy_folder(struct copier *copier, int folder, int depth)
{
    if (depth > ARTIFACTS_MAX_DEPTH)
        return -ENAMETOOLONG;
    AUTO_TEXTS names = {0};
    int result = list_names(copier, folder, &names);
    texts_sort(&names);
    size_t length = copier->path.length;
    for (size_t i = 0; i < names.count && !copier->artifacts->failure; i++) {
        buf_add_byte(&copier->path, '/');
        mask_name(copier->run->secrets, names.items[i], strlen(names.items[i]), &copier->path);
        copy_entry(copier, folder, names.items[i], depth + 1);
        buf_resize(&copier->path, length);
    }
    return result;
}

static void copy_entry(struct copier *copier, int folder, const char *name, int depth)
{
    struct stat status;
    AUTO_CLOSE int fd = source_open(copier->run, folder, name, &status);
    int result = fd < 0                    ? fd
                 : S_ISDIR(status.st_mode) ? copy_folder(copier, fd, depth)
                 : depth > 0               ? copy_file(copier, fd, &status)
                                           : -ENOTDIR;
    /* A pipe, a socket or a device holds nothing to keep. */
    if (result < 0 && result != -ENXIO)
        artifacts_leave_out(&copier->artifacts->left_out, buf_text(&copier->path), -result);
}

bool artifacts_exist(int folder)
{
    return unlinkat(folder, OUTPUTS_ARTIFACTS, AT_REMOVEDIR) < 0 && errno != ENOENT;
}

void artifacts_keep(const struct run *run, int folder, const char *destination,
                    struct artifacts *artifacts)
{
    struct copier copier = {run, artifacts, destination, {0}, 0};
    copy_entry(&copier, folder, OUTPUTS_ARTIFACTS, 0);
    buf_free(&copier.path);
}
