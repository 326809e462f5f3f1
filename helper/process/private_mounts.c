#include "helper/process/private_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"

#define MAX_LINKS 40

/* Of two for one path, the later wins. */
enum showing {
    SHOW_COPY, /* a link, or an empty folder with the same owner and mode */
    SHOW_READ_ONLY,
    SHOW_WRITABLE,
};

struct entry {
    char *path; /* with no link before its last part */
    int fd;
    enum showing showing;
};

struct cover {
    const char *place;
    struct entry *entries;
    size_t count;
};

void shown_paths_free(struct shown_paths *paths)
{
    texts_free(&paths->writable);
    texts_free(&paths->read_only);
    texts_free(&paths->emptied);
}

static void add_entry(struct cover *cover, const char *path, enum showing showing)
{
    for (size_t i = 0; i < cover->count; i++) {
        struct entry *entry = &cover->entries[i];
        if (text_equal(entry->path, path)) {
            entry->showing = showing > entry->showing ? showing : entry->showing;
            return;
        }
    }
    int fd = path_is_below(path, cover->place) ? open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    cover->entries = memory_grow(cover->entries, cover->count, sizeof *cover->entries);
    cover->entries[cover->count++] = (struct entry){text_copy(path), fd, showing};
}

/* The way to the path is copied, links and modes included, so that it opens nothing to a user who
 * could not go there before. A folder's entry thus comes before those below it. */
static void add_path(struct cover *cover, const char *path, enum showing showing)
{
    AUTO_FREE char *walked = text_copy("");
    AUTO_FREE char *rest = text_copy(path);
    if (access(path, F_OK) < 0)
        return;
    for (int links = 0; *rest && links < MAX_LINKS;) {
        AUTO_FREE char *name = text_copy_bytes(rest, strcspn(rest, "/"));
        text_replace(&rest, text_copy(rest + strlen(name) + (rest[strlen(name)] == '/')));
        if (text_equal(name, "..") && *walked)
            *strrchr(walked, '/') = '\0';
        if (!*name || text_equal(name, ".") || text_equal(name, ".."))
            continue;
        AUTO_FREE char *next = TEXT_JOIN(walked, "/", name);
        char target[PATH_MAX] = "";
        add_entry(cover, next, SHOW_COPY);
        if (readlink(next, target, sizeof target - 1) < 0) {
            text_replace(&walked, text_copy(next));
            continue;
        }
        links++;
        text_replace(&rest, TEXT_JOIN(target, "/", rest));
        if (*target == '/')
            *walked = '\0';
    }
    if (!*rest)
        add_entry(cover, walked, showing);
}

static void add_paths(struct cover *cover, const struct texts *paths, enum showing showing)
{
    for (size_t i = 0; i < paths->count; i++)
        add_path(cover, paths->items[i], showing);
}

/* How the folders above an entry show it already. */
static enum showing showing_from_above(const struct cover *cover, size_t index)
{
    enum showing showing = SHOW_COPY;
    for (size_t i = 0; i < index; i++)
        if (cover->entries[i].showing > showing &&
            path_is_below(cover->entries[index].path, cover->entries[i].path))
            showing = cover->entries[i].showing;
    return showing;
}

/* These return -1 with errno set. */
static int copy_entry(const struct entry *entry)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (fstat(entry->fd, &status) < 0)
        return -1;
    if (S_ISLNK(status.st_mode)) {
        if (readlinkat(entry->fd, "", target, sizeof target - 1) < 0 ||
            symlink(target, entry->path) < 0)
            return -1;
    } else if (!S_ISDIR(status.st_mode)) {
        return mknod(entry->path, S_IFREG, 0);
    } else if (mkdir(entry->path, 0) < 0 || chmod(entry->path, status.st_mode & ALLPERMS) < 0) {
        return -1;
    }
    /* A user namespace has no other owner to give it to. */
    bool is_owned = lchown(entry->path, status.st_uid, status.st_gid) == 0;
    return is_owned || errno == EINVAL || errno == EPERM ? 0 : -1;
}

/* In a user namespace, a mount may not lose the restrictions that it came with. */
static int make_read_only(const char *path)
{
    struct statvfs status;
    if (statvfs(path, &status) < 0)
        return -1;
    unsigned long restrictions = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | restrictions, NULL);
}

static int show_entry(const struct entry *entry, enum showing from_above)
{
    if (from_above == SHOW_COPY && copy_entry(entry) < 0)
        return -1;
    if (entry->showing <= from_above)
        return 0;
    AUTO_FREE char *source = text_format("/proc/self/fd/%d", entry->fd);
    if (mount(source, entry->path, NULL, MS_BIND | MS_REC, NULL) < 0)
        return -1;
    return entry->showing == SHOW_READ_ONLY ? make_read_only(entry->path) : 0;
}

static int mount_cover(const struct cover *cover, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    /* A user may be in a directory whose path they cannot follow. */
    bool is_covered =
        directory && path_is_below(directory, cover->place) && access(directory, F_OK) == 0;
    if (mount("tmpfs", cover->place, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
        return error_from_errno(error, "cannot mount a tmpfs on %s", cover->place);
    for (size_t i = 0; i < cover->count; i++)
        if (show_entry(&cover->entries[i], showing_from_above(cover, i)) < 0)
            return error_from_errno(error, "cannot keep %s visible", cover->entries[i].path);
    if (is_covered && chdir(directory) < 0)
        return error_from_errno(error, "cannot enter the directory %s", directory);
    return 0;
}

int private_mounts_cover(const char *place, const struct shown_paths *paths, struct error *error)
{
    AUTO_FREE char *real = realpath(place, NULL);
    if (!real)
        return errno == ENOENT ? 0 : error_from_errno(error, "cannot find %s", place);
    struct cover cover = {.place = real};
    add_paths(&cover, &paths->writable, SHOW_WRITABLE);
    add_paths(&cover, &paths->read_only, SHOW_READ_ONLY);
    add_paths(&cover, &paths->emptied, SHOW_COPY);
    int result = mount_cover(&cover, error);
    for (size_t i = 0; i < cover.count; i++) {
        free(cover.entries[i].path);
        fd_close(&cover.entries[i].fd);
    }
    free(cover.entries);
    return result;
}
