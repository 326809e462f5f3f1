#include "bridge/sandbox/vercel/input.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/sandbox/vercel/api.h"
#include "helper/base/base64.h"
#include "helper/base/fd.h"

#define CHUNK ((size_t)512 << 10) /* in base64, within the limit of 1 MB on a request */
#define WRITE_TIMEOUT (90 * SECOND)

bool vercel_has_input(void)
{
    struct stat input;
    struct stat null;
    return fstat(STDIN_FILENO, &input) == 0 &&
           !(S_ISCHR(input.st_mode) && stat("/dev/null", &null) == 0 &&
             input.st_rdev == null.st_rdev);
}

/* Waits for some input, and adds all that is ready. Returns false at its end. */
static bool gather(struct buf *chunk)
{
    while (chunk->length < CHUNK && fd_wait(STDIN_FILENO, POLLIN, chunk->length ? 0 : NEVER)) {
        size_t room = CHUNK - chunk->length;
        ssize_t count = fd_read(STDIN_FILENO, buf_reserve(chunk, room), room);
        if (count > 0)
            buf_resize(chunk, chunk->length + (size_t)count);
        else if (count != -EAGAIN)
            return false;
    }
    return true;
}

/* An empty chunk closes the input. The offset makes it safe to send one again, which goes on while
 * the service only runs out of time: the command is not reading yet. Returns 1 if it never will. */
static int send_chunk(struct vercel *api, const char *command, const struct buf *chunk,
                      int64_t offset, struct error *error)
{
    AUTO_BUF body = {0};
    buf_add_text(&body, chunk->length ? "{\"data\":\"" : "{\"close\":true");
    base64_encode(&body, buf_text(chunk), chunk->length);
    buf_format(&body, "%s,\"offset\":%lld}", chunk->length ? "\"" : "", (long long)offset);
    for (;;) {
        AUTO_SERVICE_CALL call = {.method = "POST", .body = body.data, .timeout = WRITE_TIMEOUT};
        int result = vercel_ask_session(api, &call, "/cmd/%/stdin", command, error);
        const char *code = json_text(json_get(json_get(call.json, "error"), "code"));
        if (vercel_is_missing(&call) || text_equal(code, "command_stdin_unavailable"))
            return 1;
        if (call.status != 504 && result != -ETIMEDOUT)
            return result;
    }
}

static int feed(struct sandbox *sandbox, const char *command, struct error *error)
{
    AUTO_VERCEL api = {0};
    AUTO_BUF chunk = {0};
    int result = vercel_open(&api, sandbox, error);
    int64_t offset = 0;
    for (bool has_more = true; has_more && result == 0;) {
        has_more = gather(&chunk);
        if (chunk.length > 0)
            result = send_chunk(&api, command, &chunk, offset, error);
        offset += (int64_t)chunk.length;
        buf_consume(&chunk, chunk.length);
    }
    return result != 0 ? result : send_chunk(&api, command, &chunk, offset, error);
}

pid_t vercel_feed_input(struct sandbox *sandbox, const char *command, int stderr_fd)
{
    pid_t parent = getpid();
    pid_t feeder = fork();
    if (feeder != 0)
        return feeder;
    struct error error = {0};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd_nullify(STDOUT_FILENO);
    fd_nullify(STDERR_FILENO);
    if (getppid() == parent && feed(sandbox, command, &error) < 0)
        fd_write_all(stderr_fd, &error, sizeof error);
    _exit(EXIT_SUCCESS);
}
