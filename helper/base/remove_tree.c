#include "helper/base/remove_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"

/* What lies deeper is moved to the top and met again, so depth costs no stack or descriptors. */
#define MAX_DEPTH 32

/* Only a process that survived the release and keeps filling the folder takes this long. */
#define TIMEOUT (600 * SECOND)

struct tree_remover {
    struct removal_failure *trouble;
    struct buf path; /* of the entry at hand */
    long mount;
    int top;
    unsigned moved;
    usec_t deadline;
};

/* A bind mount of the same file system has the same device, so only this tells it apart. */
static long mount_of(int fd)
{
    char path[48];
    char text[256];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    file_peek(AT_FDCWD, path, text, sizeof text);
    const char *row = strstr(text, "mnt_id:");
    return row ? strtol(row + strlen("mnt_id:"), NULL, 10) : -1;
}

static void note_obstacle(struct tree_remover *remover, int failure)
{
    struct removal_failure *trouble = remover->trouble;
    bool is_mount = failure == EBUSY;
    if (failure == ENOENT || (trouble->obstacle && (trouble->is_mount || !is_mount)))
        return;
    text_replace(&trouble->obstacle, text_copy(buf_text(&remover->path)));
    trouble->failure = failure;
    trouble->is_mount = is_mount;
}

/* Opens a folder on this mount, giving its owner back the permissions needed to empty it. */
static int enter(const struct tree_remover *remover, int parent, const char *name)
{
    AUTO_CLOSE int handle = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    long mount = mount_of(handle);
    if (mount < 0 || mount != remover->mount)
        return mount < 0 ? -EIO : -EBUSY;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    if (faccessat(AT_FDCWD, path, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
        chmod(path, 0700);
    int fd = openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static void remove_entry(struct tree_remover *remover, int parent, const char *name, int depth);

static void empty_directory(struct tree_remover *remover, int fd, int depth)
{
    DIR *directory = fdopendir(fd);
    if (!directory) {
        note_obstacle(remover, errno);
        close(fd);
        return;
    }
    size_t length = remover->path.length;
    const struct dirent *entry = NULL;
    while (clock_now() < remover->deadline && (entry = readdir(directory))) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        buf_format(&remover->path, "/%s", entry->d_name);
        remove_entry(remover, fd, entry->d_name, depth + 1);
        buf_resize(&remover->path, length);
    }
    closedir(directory);
}

static void move_to_top(struct tree_remover *remover, int parent, const char *name)
{
    char fresh[48];
    snprintf(fresh, sizeof fresh, ".deep-%d-%u", getpid(), remover->moved);
    if (renameat(parent, name, remover->top, fresh) == 0)
        remover->moved++;
    else
        note_obstacle(remover, errno);
}

static void remove_entry(struct tree_remover *remover, int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    int refusal = errno;
    AUTO_CLOSE int fd = enter(remover, parent, name);
    if (fd < 0) {
        if (unlinkat(parent, name, AT_REMOVEDIR) < 0)
            note_obstacle(remover, fd == -ENOTDIR ? refusal : -fd);
    } else if (depth == MAX_DEPTH) {
        move_to_top(remover, parent, name);
    } else {
        remover->top = depth == 0 ? fd : remover->top;
        empty_directory(remover, fd_take(&fd), depth);
        if (unlinkat(parent, name, AT_REMOVEDIR) < 0)
            note_obstacle(remover, errno);
    }
}

bool remove_tree(const char *path, struct removal_failure *trouble)
{
    /* Most are empty. */
    if (rmdir(path) == 0) {
        text_replace(&trouble->obstacle, NULL);
        return true;
    }
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct tree_remover remover = {trouble, .mount = mount_of(parent),
                                   .deadline = clock_after(TIMEOUT)};
    buf_add_text(&remover.path, path);
    unsigned moved = 0;
    do {
        moved = remover.moved;
        text_replace(&trouble->obstacle, NULL);
        remove_entry(&remover, parent, strrchr(path, '/') + 1, 0);
    } while (trouble->obstacle && remover.moved != moved);
    buf_free(&remover.path);
    return !trouble->obstacle;
}
