#include "helper/tar/pack.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/hash_index.h"
#include "helper/base/texts.h"

/* Past this, a file with several names is sent once for each. */
#define MAX_LINKED_BYTES (16 << 20)

struct packer {
    const char *source;
    int out;
    tar_progress *progress;
    struct error *error;
    int failure;     /* the first, as a negative errno */
    bool is_cut;     /* nothing more can be added to the archive */
    struct buf path; /* of the entry */
    struct buf pending;

    struct texts linked; /* for each file with several names, "DEVICE:INODE:" and the first */
    struct hash_index linked_index;
    size_t linked_bytes;
};

static void fail(struct packer *packer, int code, const char *why)
{
    if (!packer->failure)
        packer->failure =
            error_set(packer->error, code, "cannot read %s%s: %s", packer->source,
                      packer->path.data + strlen(TAR_TOP), why ? why : strerror(code));
}

static void flush(struct packer *packer)
{
    int result = fd_write_all(packer->out, packer->pending.data, packer->pending.length);
    buf_resize(&packer->pending, 0);
    if (result < 0) {
        fail(packer, -result, NULL);
        packer->is_cut = true;
    }
}

static void add_zeros(struct packer *packer, size_t count)
{
    static const char zeros[2 * TAR_BLOCK];
    buf_add(&packer->pending, zeros, count);
}

static void add_header(struct packer *packer, char type, const struct stat *status, char *target)
{
    struct tar_entry entry = {.type = type,
                              .path = packer->path.data,
                              .target = target,
                              .mode = status->st_mode & (type == TAR_FOLDER ? 01777 : 0777),
                              .size = type == TAR_FILE ? status->st_size : 0,
                              .modified = status->st_mtim};
    tar_header_write(&packer->pending, &entry);
    if (packer->pending.length >= TAR_CHUNK)
        flush(packer);
}

/* The name that the file was already sent under; or NULL, and this one is noted. */
static char *first_name(struct packer *packer, const struct stat *status)
{
    AUTO_FREE char *key = text_format("%llu:%llu:", (unsigned long long)status->st_dev,
                                      (unsigned long long)status->st_ino);
    struct hash_search search = {.hash = text_hash(TEXT_HASH_START, key)};
    while (hash_index_next(&packer->linked_index, &search))
        if (text_after(packer->linked.items[search.position], key))
            return packer->linked.items[search.position] + strlen(key);
    if (packer->linked_bytes < MAX_LINKED_BYTES) {
        hash_index_add(&packer->linked_index, search.hash, packer->linked.count);
        texts_adopt(&packer->linked, TEXT_JOIN(key, packer->path.data));
        packer->linked_bytes += strlen(key) + packer->path.length;
    }
    return NULL;
}

/* A failure cuts the archive short, so that nobody takes a part of the file for all of it. */
static void add_data(struct packer *packer, int file, int64_t size)
{
    struct buf *pending = &packer->pending;
    for (int64_t left = size; left > 0 && !packer->is_cut;) {
        size_t wanted = left < TAR_CHUNK ? (size_t)left : TAR_CHUNK;
        ssize_t count = fd_read(file, buf_reserve(pending, wanted), wanted);
        if (count <= 0) {
            fail(packer, count < 0 ? (int)-count : EIO, count < 0 ? NULL : "it became shorter");
            packer->is_cut = true;
            return;
        }
        buf_resize(pending, pending->length + (size_t)count);
        left -= count;
        if (packer->progress)
            packer->progress((size_t)count);
        if (pending->length >= TAR_CHUNK)
            flush(packer);
    }
    add_zeros(packer, tar_padding(size));
}

static void add_file(struct packer *packer, int file, const struct stat *status)
{
    char *first = status->st_nlink > 1 ? first_name(packer, status) : NULL;
    add_header(packer, first ? TAR_HARD_LINK : TAR_FILE, status, first);
    if (!first)
        add_data(packer, file, status->st_size);
}

static int add_symlink(struct packer *packer, int folder, const char *name,
                       const struct stat *status)
{
    AUTO_FREE char *target = memory_new(PATH_MAX + 1);
    if (readlinkat(folder, name, target, PATH_MAX) < 0)
        return -errno;
    add_header(packer, TAR_SYMLINK, status, target);
    return 0;
}

static int add_entry(struct packer *packer, int folder, const char *name, int depth);

static int add_folder(struct packer *packer, int *folder, const struct stat *status, int depth)
{
    DIR *listing = fdopendir(*folder);
    if (!listing)
        return -errno;
    fd_take(folder);
    add_header(packer, TAR_FOLDER, status, NULL);
    size_t length = packer->path.length;
    const struct dirent *item;
    for (errno = 0; !packer->is_cut && (item = readdir(listing)); errno = 0) {
        if (text_equal(item->d_name, ".") || text_equal(item->d_name, ".."))
            continue;
        buf_format(&packer->path, "/%s", item->d_name);
        int result = add_entry(packer, dirfd(listing), item->d_name, depth + 1);
        /* A file may well be removed while its folder is read. */
        if (result < 0 && result != -ENOENT)
            fail(packer, -result, NULL);
        buf_resize(&packer->path, length);
    }
    int result = -errno;
    closedir(listing);
    return result;
}

static int add_entry(struct packer *packer, int folder, const char *name, int depth)
{
    struct stat status;
    if (fstatat(folder, name, &status, depth ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return -errno;
    if (S_ISLNK(status.st_mode))
        return add_symlink(packer, folder, name, &status);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return depth ? 0 : -ENOTSUP;
    if (S_ISDIR(status.st_mode) && depth >= TAR_MAX_DEPTH)
        return -ENAMETOOLONG;
    AUTO_CLOSE int opened = openat(
        folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (depth ? O_NOFOLLOW : 0));
    if (opened < 0 || fstat(opened, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return add_folder(packer, &opened, &status, depth);
    add_file(packer, opened, &status);
    return 0;
}

int tar_pack(const char *path, int out, tar_progress *progress, struct error *error)
{
    struct packer packer = {.source = path, .out = out, .progress = progress, .error = error};
    buf_add_text(&packer.path, TAR_TOP);
    int result = add_entry(&packer, AT_FDCWD, path, 0);
    if (result < 0) {
        fail(&packer, -result, result == -ENOTSUP ? "it is neither a file nor a folder" : NULL);
    } else if (!packer.is_cut) {
        add_zeros(&packer, (size_t)2 * TAR_BLOCK);
        flush(&packer);
    }
    buf_free(&packer.path);
    buf_free(&packer.pending);
    texts_free(&packer.linked);
    hash_index_free(&packer.linked_index);
    return packer.failure;
}
