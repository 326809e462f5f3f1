#include "bridge/sandbox/vercel/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/vercel/command.h"
#include "bridge/sandbox/vercel/input.h"
#include "helper/base/fd.h"
#include "helper/base/lines.h"

#define STREAM_TIMEOUT                                                                             \
    (900 * SECOND) /* then it connects again, in case the link died unnoticed                      \
                    */
#define OUTAGE_TIMEOUT (30 * SECOND)

struct stream {
    uint64_t delivered;
    uint64_t seen; /* on this connection, which begins with all that came before */
    bool is_closed;
};

struct follower {
    struct vercel *api;
    const char *id;
    int64_t command_tag;
    struct stream streams[2];
    struct lines lines;
    bool owes_sigpipe;
    struct error fault; /* in the log itself; empty if there is none */
};

static void deliver(struct follower *follower, int fd, const struct json *data)
{
    struct stream *stream = &follower->streams[fd - STDOUT_FILENO];
    stream->seen += data->length;
    if (stream->seen <= stream->delivered)
        return;
    size_t fresh = (size_t)(stream->seen - stream->delivered);
    stream->delivered = stream->seen;
    if (!stream->is_closed && fd_write_all(fd, data->text + data->length - fresh, fresh) < 0)
        stream->is_closed = follower->owes_sigpipe = true;
}

static void take_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct follower *follower = context;
    AUTO_JSON *record = NULL;
    if (length == 0 || follower->fault.text[0])
        return;
    if (status != LINE_OK || json_parse(bytes, length, &record, NULL) < 0) {
        error_set(&follower->fault, 0, "Vercel's log of the command has a line that is not JSON");
        return;
    }
    const char *name = json_text(json_get(record, "stream"));
    const struct json *data = json_get(record, "data");
    if (text_equal(name, "error")) {
        const char *words = json_text(json_get(data, "message"));
        AUTO_BUF masked = {0};
        if (words)
            mask_message(follower->api->service.secrets, words, strlen(words), &masked);
        error_set(&follower->fault, 0, "Vercel broke off the command: %s", buf_text(&masked));
    } else if (json_is(data, JSON_STRING) && text_equal(name, "stdout")) {
        deliver(follower, STDOUT_FILENO, data);
    } else if (json_is(data, JSON_STRING) && text_equal(name, "stderr")) {
        deliver(follower, STDERR_FILENO, data);
    }
}

static bool receive(void *context, const char *bytes, size_t length)
{
    struct follower *follower = context;
    lines_feed(&follower->lines, bytes, length);
    return !follower->fault.text[0] && !follower->owes_sigpipe;
}

/* Makes a failure that asking again will not mend -ECANCELED. */
static int judge(const struct service_call *call, int result)
{
    bool is_refused =
        call->status >= 300 && call->status < 500 && call->status != 408 && call->status != 429;
    return is_refused || result == -EINTR ? -ECANCELED : result < 0 ? -EAGAIN : 0;
}

static int read_log(struct follower *follower, struct error *error)
{
    AUTO_SERVICE_CALL call = {
        .method = "GET", .timeout = STREAM_TIMEOUT, .receive = receive, .context = follower};
    follower->streams[0].seen = follower->streams[1].seen = 0;
    follower->lines =
        (struct lines){.limit = SERVICE_REPLY_LIMIT, .handler = take_line, .context = follower};
    int result = vercel_ask_session(follower->api, &call, "/cmd/%/logs", follower->id, error);
    bool was_sound = !follower->fault.text[0];
    if (result == 0 && was_sound) {
        lines_finish(&follower->lines);
        if (follower->fault.text[0])
            result = error_set(error, EIO, "Vercel's log of the command ends in mid-line");
        follower->fault.text[0] = '\0';
    }
    lines_free(&follower->lines);
    if (follower->owes_sigpipe)
        vercel_cancel(follower->api->sandbox, follower->command_tag, SIGPIPE, &(struct error){0});
    follower->owes_sigpipe = false;
    return was_sound ? judge(&call, result)
                     : error_set(error, ECANCELED, "%s", follower->fault.text);
}

/* The log has no exit status, and can end or break while the command goes on. */
static int follow(struct follower *follower, struct error *error)
{
    usec_t deadline = NEVER;
    for (usec_t pause = 0;;) {
        usec_t began = clock_now();
        uint64_t before = follower->streams[0].delivered + follower->streams[1].delivered;
        int result = read_log(follower, error);
        if (result == -ECANCELED)
            return result;
        if (clock_now() - began > OUTAGE_TIMEOUT ||
            follower->streams[0].delivered + follower->streams[1].delivered > before)
            deadline = NEVER;
        if (result == 0) {
            AUTO_SERVICE_CALL call = {.method = "GET"};
            result = judge(&call, vercel_ask_session(follower->api, &call, "/cmd/%?wait=false",
                                                     follower->id, error));
            if (result == -ECANCELED || (result == 0 && vercel_status_of(&call) >= 0))
                return result < 0 ? result : vercel_status_of(&call);
        }
        deadline = result == 0 ? NEVER : usec_min(deadline, clock_after(OUTAGE_TIMEOUT));
        if (service_pause(&follower->api->service, &pause, SECOND, deadline) < 0)
            return -EIO;
    }
}

static int follow_with_input(struct follower *follower, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int stderr_fd = ends[0];
    AUTO_CLOSE int kept_open = ends[1];
    pid_t feeder = vercel_feed_input(follower->api->sandbox, follower->id, kept_open);
    if (feeder < 0)
        return error_from_errno(error, "cannot start a process");
    follower->api->service.interrupt = stderr_fd;
    int status = follow(follower, error);
    kill(feeder, SIGKILL);
    waitpid(feeder, NULL, 0);
    struct error complaint;
    if (status < 0 && fd_read(stderr_fd, &complaint, sizeof complaint) == sizeof complaint)
        return error_set(error, EIO, "cannot pass stdin on: %s", complaint.text);
    return status;
}

int vercel_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    AUTO_VERCEL api = {0};
    AUTO_FREE char *id = NULL;
    bool has_input = vercel_has_input();
    int result = vercel_open(&api, sandbox, error);
    if (result < 0 || (result = vercel_start_command(&api, command, has_input, &id, error)) < 0)
        return result;
    struct follower follower = {.api = &api, .id = id, .command_tag = command->command_tag};
    int status = has_input ? follow_with_input(&follower, error) : follow(&follower, error);
    return sandbox_status(status, follower.streams[0].is_closed || follower.streams[1].is_closed);
}
