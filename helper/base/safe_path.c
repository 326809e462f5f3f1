#include "helper/base/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/memory.h"
#include "helper/base/texts.h"

#define MAX_LINKS 40
#define HANDLE (O_PATH | O_CLOEXEC)

struct walk {
    int links;
    bool exposed; /* it has been through something that another user can change */
};

bool safe_path_trusts(uid_t owner)
{
    return owner == 0 || owner == geteuid();
}

static int open_at(int folder, const char *name, int flags)
{
    int fd = openat(folder, name, flags, 0600);
    return fd < 0 ? -errno : fd;
}

/* `create` is the mode for folders that are missing, or 0 to make none. */
static int walk_from(struct walk *walk, int start, const char *path, mode_t create);

static int follow(struct walk *walk, int folder, const char *name, int link)
{
    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    /* What a link in /proc says is not always a way to where it leads. */
    struct statfs system;
    if (fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return open_at(folder, name, HANDLE | O_DIRECTORY);
    AUTO_FREE char *target = memory_new(PATH_MAX + 1);
    return readlinkat(link, "", target, PATH_MAX) < 0 ? -errno : walk_from(walk, folder, target, 0);
}

static int step(struct walk *walk, int folder, const char *name, mode_t create)
{
    /* Only with O_DIRECTORY is an automount point mounted. */
    AUTO_CLOSE int next = open_at(folder, name, HANDLE | O_NOFOLLOW | O_DIRECTORY);
    if (next == -ENOENT && create && mkdirat(folder, name, create) < 0 && errno != EEXIST)
        return -errno;
    if (next == -ENOTDIR || (next == -ENOENT && create))
        next = open_at(folder, name, HANDLE | O_NOFOLLOW);
    struct stat status;
    if (next < 0 || fstat(next, &status) < 0)
        return next < 0 ? next : -errno;
    walk->exposed |= !safe_path_trusts(status.st_uid);
    if (S_ISDIR(status.st_mode)) {
        walk->exposed |= (status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX);
        return fd_take(&next);
    }
    if (!S_ISLNK(status.st_mode))
        return -ENOTDIR;
    AUTO_CLOSE int end = follow(walk, folder, name, next);
    struct stat reached;
    if (end < 0 || fstat(end, &reached) < 0)
        return end < 0 ? end : -errno;
    return safe_path_trusts(status.st_uid) || reached.st_uid == status.st_uid ? fd_take(&end)
                                                                              : -EFOREIGNLINK;
}

static int walk_from(struct walk *walk, int start, const char *path, mode_t create)
{
    AUTO_TEXTS names = {0};
    texts_split(&names, path, "/");
    int folder = open_at(start, *path == '/' ? "/" : ".", HANDLE | O_DIRECTORY);
    for (size_t i = 0; i < names.count && folder >= 0; i++) {
        int next = step(walk, folder, names.items[i], create);
        close(folder);
        folder = next;
    }
    return folder;
}

/* Most paths have no link in them, which a kernel from 5.6 on can tell in one call. */
static int open_if_plain(const char *path)
{
#ifdef SYS_openat2
    const struct {
        unsigned long long flags, mode, resolve;
    } how = {HANDLE | O_DIRECTORY, 0, 0x04 /* RESOLVE_NO_SYMLINKS */};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
#else
    (void)path;
    return -1;
#endif
}

static int walk_path(const char *path, mode_t create)
{
    int fd = open_if_plain(path);
    return fd >= 0 ? fd : walk_from(&(struct walk){0}, AT_FDCWD, path, create);
}

int safe_path_folder(const char *path)
{
    return walk_path(path, 0);
}

int safe_path_make_folders(const char *path, mode_t mode)
{
    return walk_path(path, mode);
}

int safe_path_parent(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    AUTO_FREE char *parent = slash ? text_copy_bytes(path, (size_t)(*name - path)) : NULL;
    return safe_path_folder(parent ? parent : ".");
}

int safe_path_open(const char *path, int flags)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = safe_path_parent(path, &name);
    return parent < 0 ? parent : open_at(parent, name, flags | O_NOFOLLOW | O_CLOEXEC);
}

bool safe_path_is_private(const char *path)
{
    struct walk walk = {0};
    AUTO_CLOSE int folder = walk_from(&walk, AT_FDCWD, path, 0);
    return folder >= 0 && !walk.exposed;
}

const char *safe_path_strerror(int code)
{
    return code == EFOREIGNLINK ? "the path has another user's link to a folder that is not theirs"
                                : strerror(code);
}
