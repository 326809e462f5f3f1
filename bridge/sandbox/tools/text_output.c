#include "bridge/sandbox/tools/text_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper/base/base64.h"
#include "helper/base/fd.h"
#include "helper/base/lines.h"
#include "helper/base/utf8.h"
#include "helper/process/child_call.h"

#define CHUNK_BYTES (64 << 10)
#define LONGEST_LINE 4096

struct decoder {
    struct buf bytes;
    bool has_ended;
    bool has_lost_bytes;
};

static void on_line(void *context, enum line_status status, const char *line, size_t length)
{
    struct decoder *decoder = context;
    if (strspn(line, ASCII_ALPHANUMERIC "+/=") == length)
        decoder->has_lost_bytes |=
            status != LINE_OK || !base64_decode(&decoder->bytes, line, length);
    else if (text_equal(line, "end."))
        decoder->has_ended = true;
    else
        dprintf(STDERR_FILENO, "%s\n", line);
}

/* Fails with -ENODATA unless all of it came. */
static int decode(int in)
{
    struct decoder decoder = {0};
    struct lines lines = {.limit = LONGEST_LINE, .handler = on_line, .context = &decoder};
    AUTO_FREE char *chunk = memory_new(CHUNK_BYTES);
    int result = 0;
    for (ssize_t count; result == 0 && (count = fd_read(in, chunk, CHUNK_BYTES)) > 0;) {
        lines_feed(&lines, chunk, (size_t)count);
        result = fd_write_all(STDOUT_FILENO, decoder.bytes.data, decoder.bytes.length);
        buf_free(&decoder.bytes);
    }
    lines_finish(&lines);
    lines_free(&lines);
    buf_free(&decoder.bytes);
    return result == 0 && (!decoder.has_ended || decoder.has_lost_bytes) ? -ENODATA : result;
}

int text_output_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                     struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    pid_t child = child_call_fork(&call, error);
    if (child < 0)
        return child;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(writer, STDOUT_FILENO);
        fd_close(&reader);
        fd_close(&writer);
        child_call_reply(&call, sandbox->backend->exec(sandbox, command, error), error);
        _exit(EXIT_SUCCESS);
    }
    fd_close(&writer);
    int decoded = decode(reader);
    fd_close(&reader);
    fd_wait(call.fd, POLLIN, NEVER);
    error_set(error, EIO, "the process that ran a command in the sandbox was killed");
    int status = child_call_result(&call, -EIO, error);
    child_call_kill(&call, NEVER);
    if (status != 0 || decoded == 0)
        return status;
    return error_set(error, EIO, "cannot pass on all that the sandbox sent: %s",
                     decoded == -ENODATA ? "some of it did not arrive" : strerror(-decoded));
}
