#include "bridge/sandbox/tools/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/fd.h"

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

const struct tool read_tool = {"read", 1, run_read, tool_read_script, NULL};
