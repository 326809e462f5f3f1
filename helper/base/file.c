#include "helper/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/random.h"
#include "helper/base/safe_path.h"
#include "helper/base/texts.h"

int file_read_fd(int fd, size_t limit, struct buf *out)
{
    enum {
        FIRST = 1024,
        LEAST = 256
    };
    for (size_t total = 0; total <= limit;) {
        size_t size = total == 0 ? FIRST : total > LEAST ? total : LEAST;
        size = size > limit - total ? limit - total + 1 : size;
        char *room = buf_reserve(out, size);
        ssize_t count = room ? fd_read(fd, room, size) : -ENOMEM;
        if (count <= 0)
            return (int)count;
        buf_resize(out, out->length + (size_t)count);
        total += (size_t)count;
    }
    return -EFBIG;
}

int file_read(int directory, const char *path, size_t limit, struct buf *out)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

ssize_t file_peek(int directory, const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t length = fd < 0 ? -errno : fd_read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

int file_poke(int directory, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

/* Some file systems have no modes, and refuse. */
static int set_mode(int fd, mode_t mode)
{
    return fchmod(fd, mode) < 0 && errno != EPERM ? -errno : 0;
}

int file_create(const char *path, int flags, mode_t mode)
{
    AUTO_CLOSE int fd = safe_path_open(path, flags | O_CREAT | O_EXCL);
    int result = fd < 0 ? fd : set_mode(fd, mode);
    return result < 0 ? result : fd_take(&fd);
}

static int make_draft(int folder, char **name)
{
    AUTO_FREE char *noise = random_hex(8);
    *name = text_format(".custody-%s", noise);
    int fd = openat(folder, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

int file_replace(const char *path, const void *bytes, size_t length, mode_t mode)
{
    const char *name = NULL;
    AUTO_FREE char *draft = NULL;
    AUTO_CLOSE int folder = safe_path_parent(path, &name);
    int fd = folder < 0 ? folder : make_draft(folder, &draft);
    if (fd < 0)
        return fd;
    int result = set_mode(fd, mode);
    if (result == 0)
        result = fd_write_all(fd, bytes, length);
    if (close(fd) < 0 && result == 0)
        result = -errno;
    if (result == 0 && renameat(folder, draft, folder, name) < 0)
        result = -errno;
    if (result < 0)
        unlinkat(folder, draft, 0);
    return result;
}

int file_make_way(const char *path)
{
    const char *name = NULL;
    AUTO_CLOSE int folder = safe_path_parent(path, &name);
    if (folder < 0)
        return folder;
    if (unlinkat(folder, name, 0) < 0 && errno != ENOENT)
        return -errno;
    /* Under another name, since whoever waits for the file must not see an empty one. */
    AUTO_FREE char *draft = NULL;
    int fd = make_draft(folder, &draft);
    if (fd < 0)
        return fd;
    close(fd);
    unlinkat(folder, draft, 0);
    return 0;
}

int file_make_directories(const char *path, mode_t file_mode)
{
    /* A chmod() afterwards could reach a folder that someone else has put in its place. */
    mode_t mask = umask(0);
    AUTO_CLOSE int folder = safe_path_make_folders(path, file_mode | (file_mode & 0444) >> 2);
    umask(mask);
    return folder < 0 ? folder : 0;
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (!here)
        return text_copy(path);
    if (strcmp(path, ".") == 0)
        return text_copy(here);
    return text_format("%s/%s", here[1] ? here : "", path);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return text_copy(".");
    return text_copy_bytes(path, slash == path ? 1 : (size_t)(slash - path));
}

bool path_is_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

bool path_is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *path_find_program(const char *name)
{
    const char *path = getenv("PATH");
    AUTO_TEXTS folders = {0};
    texts_split(&folders, path ? path : "", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *candidate = text_format("%s/%s", folders.items[i], name);
        if (path_is_program(candidate))
            return path_absolute(candidate);
    }
    return NULL;
}

int file_open_unnamed(void)
{
    const char *chosen = getenv("TMPDIR");
    int fd = open(chosen && *chosen ? chosen : "/tmp", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (fd < 0)
        fd = memfd_create("custody", MFD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
