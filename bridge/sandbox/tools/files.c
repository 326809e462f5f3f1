#include "bridge/sandbox/tools/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/tar/pack.h"
#include "helper/tar/staged.h"
#include "helper/tar/unpack.h"

#define CHUNK_BYTES (256 << 10)

static int copy_bytes(int from, int to)
{
    AUTO_FREE char *chunk = memory_resize(NULL, CHUNK_BYTES, 1);
    for (;;) {
        ssize_t count = fd_read(from, chunk, CHUNK_BYTES);
        int result = count <= 0 ? (int)count : fd_write_all(to, chunk, (size_t)count);
        if (count == 0 || result < 0)
            return result;
    }
}

static int run_read(char *const *operands, struct error *error)
{
    AUTO_CLOSE int file = open(operands[0], O_RDONLY | O_NOCTTY | O_CLOEXEC);
    int result = file < 0 ? -errno : copy_bytes(file, STDOUT_FILENO);
    if (result < 0)
        return error_set(error, -result, "cannot read %s: %s", operands[0], strerror(-result));
    return 0;
}

static int make_parents(const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *parent = text_copy_bytes(path, (size_t)(slash - path) + 1);
        if (mkdir(parent, 0777) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

static int overwrite(int file, int from)
{
    if (ftruncate(file, 0) < 0 && errno != EINVAL)
        return -errno;
    return copy_bytes(from, file);
}

/* A file that is mounted there, as /etc/hosts is in a container, cannot be renamed over. */
static int replace(const char *path, int old, const struct stat *status)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *parent = real ? path_parent(real) : NULL;
    AUTO_CLOSE int folder = parent ? open(parent, O_PATH | O_CLOEXEC) : -1;
    AUTO_CLOSE int file = folder < 0 ? -1
                                     : staged_begin(folder, strrchr(real, '/') + 1,
                                                    staged_make_file, &(mode_t){0600});
    if (file == -ENOSPC)
        return fd_take(&file);
    if (file < 0 || fchown(file, status->st_uid, status->st_gid) < 0) {
        staged_finish(-EPERM);
        return overwrite(old, STDIN_FILENO);
    }
    fchmod(file, status->st_mode & 0777);
    int result = staged_finish(copy_bytes(STDIN_FILENO, file));
    return result == -EBUSY && lseek(file, 0, SEEK_SET) == 0 ? overwrite(old, file) : result;
}

static int write_file(const char *path)
{
    struct stat status;
    AUTO_CLOSE int file = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (file >= 0 && fstat(file, &status) == 0)
        return S_ISREG(status.st_mode) && status.st_nlink == 1 ? replace(path, file, &status)
                                                               : overwrite(file, STDIN_FILENO);
    int result = errno == ENOENT ? make_parents(path) : -errno;
    if (result < 0)
        return result;
    file = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666);
    return file < 0 ? -errno : copy_bytes(STDIN_FILENO, file);
}

static int run_write(char *const *operands, struct error *error)
{
    staged_handle_signals();
    int result = write_file(operands[0]);
    if (result < 0)
        return error_set(error, -result, "cannot write %s: %s", operands[0], strerror(-result));
    return 0;
}

static int run_pack(char *const *operands, struct error *error)
{
    return tar_pack(operands[0], STDOUT_FILENO, NULL, error);
}

static int run_unpack(char *const *operands, struct error *error)
{
    struct tar_destination destination;
    staged_handle_signals();
    int result = tar_destination_open(&destination, operands[0], error);
    if (result == 0)
        result = tar_unpack(STDIN_FILENO, &destination, operands[1], NULL, error);
    tar_destination_close(&destination);
    return result;
}

const struct tool pack_tool = {
    .name = "pack",
    .operand_count = 1,
    .run = run_pack,
    .fallback = tool_files_script,
    .prints_base64 = true,
};

const struct tool unpack_tool = {
    .name = "unpack",
    .operand_count = 2,
    .run = run_unpack,
    .fallback = tool_files_script,
};

const struct tool read_tool = {
    .name = "read",
    .operand_count = 1,
    .run = run_read,
    .fallback = tool_files_script,
    .prints_base64 = true,
};

const struct tool write_tool = {
    .name = "write",
    .operand_count = 1,
    .run = run_write,
    .fallback = tool_files_script,
};
