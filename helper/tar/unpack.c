#include "helper/tar/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/tar/reader.h"
#include "helper/tar/staged.h"

#define SMALLEST_HOLE 4096

/* A folder that is being filled. It gets its mode and its time when it is left. */
struct level {
    int fd;
    char *path; /* in the archive */
    mode_t mode;
    struct timespec modified;
    bool is_left_alone; /* it is the destination itself */
};

struct unpacker {
    struct tar_reader reader;
    tar_progress *progress;
    struct level levels[TAR_MAX_DEPTH];
    size_t depth;
};

static int step(int *folder, const char *name, int flags)
{
    int next = openat(*folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    if (next < 0)
        return -errno;
    fd_close(folder);
    *folder = next;
    return 0;
}

int tar_destination_open(struct tar_destination *destination, const char *path, struct error *error)
{
    *destination = (struct tar_destination){
        .path = path, .folder = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC)};
    if (destination->folder < 0)
        return error_from_errno(error, "cannot write %s", path);
    struct texts *rest = &destination->rest;
    texts_split(rest, path, "/");
    while (rest->count > 0 && step(&destination->folder, rest->items[0], 0) == 0)
        free(texts_take_first(rest));
    return 0;
}

void tar_destination_close(struct tar_destination *destination)
{
    fd_close(&destination->folder);
    texts_free(&destination->rest);
}

/* Moves `folder` to where the first entry goes, making what is missing. May change `name`. */
static int find_place(const struct tar_destination *destination, bool is_folder, int *folder,
                      const char **name)
{
    const struct texts *rest = &destination->rest;
    bool must_be_folder =
        !is_folder && strrchr(destination->path, '/') && strrchr(destination->path, '/')[1] == '\0';
    for (size_t i = 0; i < rest->count; i++) {
        const char *part = rest->items[i];
        if (step(folder, part, O_NOFOLLOW) == 0)
            continue;
        if (i + 1 == rest->count && !must_be_folder) {
            *name = part;
            return 0;
        }
        if (mkdirat(*folder, part, 0777) < 0 && errno != EEXIST)
            return -errno;
        int result = step(folder, part, O_NOFOLLOW);
        if (result < 0)
            return result;
    }
    return 0;
}

static bool is_plain_name(const char *name)
{
    return name[0] && !text_equal(name, ".") && !text_equal(name, "..");
}

static int enter_folder(struct unpacker *unpacker, int folder, const char *name)
{
    const struct tar_entry *entry = &unpacker->reader.entry;
    if (unpacker->depth == TAR_MAX_DEPTH)
        return -ENAMETOOLONG;
    bool is_new = mkdirat(folder, name, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return -errno;
    bool is_left_alone = text_equal(name, ".");
    int fd = openat(folder, name,
                    (is_left_alone ? O_PATH : O_RDONLY) | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0)
        return -errno;
    /* An earlier copy may have left it read-only. */
    if (!is_new && !is_left_alone && fstat(fd, &status) == 0 && !(status.st_mode & S_IWUSR))
        fchmod(fd, status.st_mode | S_IWUSR);
    unpacker->levels[unpacker->depth++] = (struct level){
        fd, text_copy(entry->path), entry->mode & 01777, entry->modified, is_left_alone};
    return 0;
}

/* A folder that was there may be someone else's, and some file systems keep no modes. On FUSE, a
 * needless fchmod() would be a quarter of a small file's cost. */
static void set_mode(int fd, mode_t mode)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || (status.st_mode & 07777) != mode)
        fchmod(fd, mode);
}

static void set_time(int fd, struct timespec modified)
{
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
}

static void leave_folder(struct unpacker *unpacker)
{
    struct level *level = &unpacker->levels[--unpacker->depth];
    if (!level->is_left_alone) {
        set_mode(level->fd, level->mode);
        set_time(level->fd, level->modified);
    }
    fd_close(&level->fd);
    free(level->path);
}

static bool is_hole(const char *bytes, size_t length)
{
    return length >= SMALLEST_HOLE && !bytes[0] && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static int fill_file(struct unpacker *unpacker, int file)
{
    bool ends_in_hole = false;
    const char *bytes;
    ssize_t count;
    while ((count = tar_reader_data(&unpacker->reader, &bytes)) > 0) {
        ends_in_hole = is_hole(bytes, (size_t)count);
        int result = !ends_in_hole                      ? fd_write_all(file, bytes, (size_t)count)
                     : lseek(file, count, SEEK_CUR) < 0 ? -errno
                                                        : 0;
        if (result < 0)
            return result;
        if (unpacker->progress)
            unpacker->progress((size_t)count);
    }
    if (count == 0 && ends_in_hole && ftruncate(file, unpacker->reader.entry.size) < 0)
        return -errno;
    return (int)count;
}

static int make_file(struct unpacker *unpacker, int folder, const char *name)
{
    const struct tar_entry *entry = &unpacker->reader.entry;
    mode_t mode = entry->mode & 0777;
    int file = staged_begin(folder, name, staged_make_file, &mode);
    if (file < 0)
        return file;
    set_mode(file, mode);
    int result = fill_file(unpacker, file);
    set_time(file, entry->modified);
    if (close(file) < 0 && result == 0)
        result = -errno;
    return staged_finish(result);
}

static int make_symlink(int folder, const char *name, const void *context)
{
    const struct tar_entry *entry = context;
    if (symlinkat(entry->target, folder, name) < 0)
        return -1;
    utimensat(folder, name, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, entry->modified},
              AT_SYMLINK_NOFOLLOW);
    return 0;
}

struct original {
    int folder;
    const char *name;
};

static int make_second_name(int folder, const char *name, const void *context)
{
    const struct original *original = context;
    return linkat(original->folder, original->name, folder, name, 0);
}

/* What follows the folder's path and a slash, or NULL. */
static const char *path_below(const struct level *level, const char *path)
{
    const char *rest = text_after(path, level->path);
    return rest && rest[0] == '/' ? rest + 1 : NULL;
}

static int make_hard_link(struct unpacker *unpacker, int folder, const char *name)
{
    const char *below = path_below(&unpacker->levels[0], unpacker->reader.entry.target);
    AUTO_TEXTS parts = {0};
    texts_split(&parts, below ? below : "", "/");
    if (parts.count == 0 || texts_contain(&parts, ".."))
        return -EBADMSG;
    AUTO_CLOSE int from = fcntl(unpacker->levels[0].fd, F_DUPFD_CLOEXEC, 0);
    int result = from < 0 ? -errno : 0;
    for (size_t i = 0; result == 0 && i + 1 < parts.count; i++)
        result = step(&from, parts.items[i], O_NOFOLLOW);
    if (result < 0)
        return result;
    struct original original = {from, parts.items[parts.count - 1]};
    return staged_finish(staged_begin(folder, name, make_second_name, &original));
}

static int make_entry(struct unpacker *unpacker, int folder, const char *name)
{
    const struct tar_entry *entry = &unpacker->reader.entry;
    switch (entry->type) {
    case TAR_FOLDER:
        return enter_folder(unpacker, folder, name);
    case TAR_FILE:
        return make_file(unpacker, folder, name);
    case TAR_SYMLINK:
        return staged_finish(staged_begin(folder, name, make_symlink, entry));
    case TAR_HARD_LINK:
        return make_hard_link(unpacker, folder, name);
    default:
        return strchr("346", entry->type) ? 0 : -EBADMSG; /* devices and pipes are left out */
    }
}

static int next_entry(struct unpacker *unpacker)
{
    int result = tar_reader_next(&unpacker->reader);
    char *path = unpacker->reader.entry.path;
    for (size_t length = result > 0 ? strlen(path) : 0; length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
    return result;
}

/* It may not be a link, which a later copy to the same place would take for the user's own. */
static int make_top(struct unpacker *unpacker, const struct tar_destination *destination,
                    const char *name)
{
    int result = next_entry(unpacker);
    char type = unpacker->reader.entry.type;
    if (result <= 0)
        return result < 0 ? result : -ENODATA;
    /* A lone file would get past admits(). */
    if (type != TAR_FOLDER && (type != TAR_FILE || destination->admits))
        return -EBADMSG;
    AUTO_CLOSE int folder = fcntl(destination->folder, F_DUPFD_CLOEXEC, 0);
    result = folder < 0 ? -errno : find_place(destination, type == TAR_FOLDER, &folder, &name);
    return result < 0 ? result : make_entry(unpacker, folder, name);
}

static int make_below(struct unpacker *unpacker)
{
    const char *path = unpacker->reader.entry.path;
    while (unpacker->depth > 0 && !path_below(&unpacker->levels[unpacker->depth - 1], path))
        leave_folder(unpacker);
    if (unpacker->depth == 0)
        return -EBADMSG;
    const struct level *parent = &unpacker->levels[unpacker->depth - 1];
    const char *name = path_below(parent, path);
    if (!is_plain_name(name) || strchr(name, '/'))
        return -EBADMSG;
    return make_entry(unpacker, parent->fd, name);
}

static bool is_admitted(const struct unpacker *unpacker, const struct tar_destination *destination)
{
    const struct tar_entry *entry = &unpacker->reader.entry;
    const char *path = unpacker->depth > 0 ? path_below(&unpacker->levels[0], entry->path) : NULL;
    return !path || !destination->admits || destination->admits(destination->context, path, entry);
}

static int explain(const struct unpacker *unpacker, const char *destination, int code,
                   struct error *error)
{
    const char *path = unpacker->reader.entry.path;
    const char *below = path && unpacker->depth > 0 ? path_below(&unpacker->levels[0], path) : NULL;
    const char *why = code == ENODATA   ? "the copy was cut short"
                      : code == EBADMSG ? "what was sent is malformed, or leads out of that place"
                                        : strerror(code);
    return error_set(error, code, "cannot write %.400s%s%s: %s", below ? below : "",
                     below ? " in " : "", destination, why);
}

int tar_unpack(int in, const struct tar_destination *destination, const char *name,
               tar_progress *progress, struct error *error)
{
    struct unpacker unpacker = {.reader.fd = in, .progress = progress};
    int result = make_top(&unpacker, destination, name);
    while (result == 0 && (result = next_entry(&unpacker)) > 0)
        result = is_admitted(&unpacker, destination) ? make_below(&unpacker) : 0;
    if (result < 0)
        explain(&unpacker, destination->path, -result, error);
    while (unpacker.depth > 0)
        leave_folder(&unpacker);
    tar_reader_free(&unpacker.reader);
    return result;
}
