#include "bridge/sandbox/daytona/exec.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "bridge/sandbox/daytona/client.h"
#include "bridge/sandbox/daytona/wire.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/json_writer.h"
#include "helper/base/quote.h"

#define SESSIONS "/process/session"
#define SESSION_NAME "custody-%lld"
#define FIRST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (400 * MILLISECOND)
#define OUTAGE_TIMEOUT (60 * SECOND)
#define LOG_LAG (3 * SECOND)
#define START_LAG (2 * SECOND)
#define KILL_SECONDS 15
#define MOST_AT_ONCE ((size_t)32 << 20)

struct job {
    struct service service;
    struct sandbox *sandbox;
    int64_t command_tag;
    struct wire wire;
    char *path;        /* the command's, in the toolbox */
    struct buf unsent; /* lines of input */
    int64_t chunks;    /* of stdin that were read */
    bool is_input_over;
    size_t taken; /* of the log */
    usec_t last_news;
    usec_t last_answer;
    int64_t script_status; /* -1 while it runs */
};

static void job_free(struct job *job)
{
    service_close(&job->service);
    wire_free(&job->wire);
    buf_free(&job->unsent);
    free(job->path);
}

/* A JSON object, to be freed, with one text and then `rest`, which is JSON already. */
static char *object_of(const char *key, const char *text, const char *rest)
{
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, key, text);
    buf_add_text(&body, rest);
    json_end_object(&writer);
    return buf_take(&body);
}

static char *session_path(int64_t command_tag, const char *rest)
{
    return text_format(SESSIONS "/" SESSION_NAME "%s", (long long)command_tag, rest);
}

static void close_session(struct service *service, const struct sandbox *sandbox,
                          int64_t command_tag)
{
    struct error ignored;
    AUTO_FREE char *path = session_path(command_tag, "");
    AUTO_SERVICE_CALL call = {.method = "DELETE", .path = path, .timeout = DAYTONA_TIMEOUT};
    daytona_toolbox(service, sandbox, &call, &ignored);
}

static enum sandbox_presence send_signal(struct service *service, const struct sandbox *sandbox,
                                         int64_t command_tag, int signal, struct error *error)
{
    AUTO_FREE char *script = shell_kill_script(command_tag, command_tag, signal);
    AUTO_BUF line = {0};
    buf_add_text(&line, "/bin/sh -c ");
    quote_shell(&line, script);
    AUTO_FREE char *limit = text_format(",\"timeout\":%d", KILL_SECONDS);
    AUTO_FREE char *body = object_of("command", line.data, limit);
    AUTO_SERVICE_CALL call = {.method = "POST",
                              .path = "/process/execute",
                              .body = body,
                              .is_unrepeatable = signal != SIGKILL && signal != 0};
    int64_t status = -1;
    if (daytona_toolbox(service, sandbox, &call, error) < 0)
        return SANDBOX_UNKNOWN;
    json_integer(json_get(call.json, "exitCode"), &status);
    if (status == 0)
        return SANDBOX_SAID_GONE;
    error_set(error, EBUSY, "%s",
              status == 1 ? "some of its processes are still running"
                          : "the search for its processes did not finish");
    return status == 1 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
}

/* A command that was not found may be about to start, until its session is closed. */
enum sandbox_presence daytona_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    if (daytona_connect(&service, sandbox, error) < 0)
        return SANDBOX_UNKNOWN;
    usec_t deadline = clock_after(START_LAG);
    usec_t pause = 0;
    enum sandbox_presence presence = send_signal(&service, sandbox, command_tag, signal, error);
    if (signal == SIGKILL) {
        close_session(&service, sandbox, command_tag);
        return send_signal(&service, sandbox, command_tag, signal, error);
    }
    while (presence == SANDBOX_SAID_GONE &&
           service_pause(&service, &pause, LONGEST_PAUSE, deadline) == 0)
        presence = send_signal(&service, sandbox, command_tag, signal, error);
    return presence;
}

static int open_session(struct job *job, struct error *error)
{
    AUTO_FREE char *name = text_format(SESSION_NAME, (long long)job->command_tag);
    AUTO_FREE char *body = object_of("sessionId", name, "");
    AUTO_SERVICE_CALL call = {.method = "POST", .path = SESSIONS, .body = body};
    int result = daytona_toolbox(&job->service, job->sandbox, &call, error);
    return call.status == 409 && call.is_in_doubt ? 0 : result;
}

static bool take_id(struct job *job, const struct json *id)
{
    AUTO_BUF rest = {0};
    if (!json_text(id))
        return false;
    buf_add_text(&rest, "/command/");
    quote_url(&rest, json_text(id));
    job->path = session_path(job->command_tag, rest.data);
    return true;
}

static bool find_script(struct job *job)
{
    struct error ignored;
    AUTO_FREE char *path = session_path(job->command_tag, "");
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path};
    return daytona_toolbox(&job->service, job->sandbox, &call, &ignored) == 0 &&
           take_id(job, json_get(json_first(json_get(call.json, "commands")), "id"));
}

static int start_script(struct job *job, struct error *error)
{
    AUTO_FREE char *script = wire_script(&job->wire);
    AUTO_FREE char *body =
        object_of("command", script, ",\"runAsync\":true,\"suppressInputEcho\":true");
    AUTO_FREE char *path = session_path(job->command_tag, "/exec");
    AUTO_SERVICE_CALL call = {
        .method = "POST", .path = path, .body = body, .is_unrepeatable = true};
    int result = daytona_toolbox(&job->service, job->sandbox, &call, error);
    if (result < 0)
        return call.is_in_doubt && find_script(job)
                   ? 0
                   : error_set(error, EIO, "the command was not run: %s", error->text);
    return take_id(job, json_get(call.json, "cmdId"))
               ? 0
               : service_nonsense(&job->service, &call, "the command's id", error);
}

/* The command goes on through an outage, so that is sat out for a while. */
static int bear(struct job *job, const struct service_call *call, int result)
{
    bool may_pass =
        call->status == 0 || call->status == 408 || call->status == 429 || call->status >= 500;
    if (result == 0)
        job->last_answer = clock_now();
    return may_pass && clock_now() < job->last_answer + OUTAGE_TIMEOUT ? 0 : result;
}

struct reading {
    size_t to_skip;
    struct buf news;
};

static bool receive(void *context, const char *bytes, size_t length)
{
    struct reading *reading = context;
    size_t skipped = length < reading->to_skip ? length : reading->to_skip;
    reading->to_skip -= skipped;
    buf_add(&reading->news, bytes + skipped, length - skipped);
    return reading->news.length < MOST_AT_ONCE;
}

/* The log can only be had whole. Returns 1 if it has grown. */
static int read_log(struct job *job, struct error *error)
{
    struct reading reading = {.to_skip = job->taken};
    AUTO_FREE char *path = text_format("%s/logs", job->path);
    AUTO_SERVICE_CALL call = {.method = "GET",
                              .path = path,
                              .timeout = OUTAGE_TIMEOUT,
                              .receive = receive,
                              .context = &reading};
    int result = bear(job, &call, daytona_toolbox(&job->service, job->sandbox, &call, error));
    AUTO_BUF news = reading.news;
    if (news.length == 0)
        return result;
    wire_take(&job->wire, news.data, news.length);
    job->taken += news.length;
    job->last_news = job->last_answer = clock_now();
    return 1;
}

static bool wants_input(const struct job *job)
{
    return !job->is_input_over && job->wire.turns > job->chunks;
}

static int send_input(struct job *job, struct error *error)
{
    if (wants_input(job) && fd_wait(STDIN_FILENO, POLLIN, 0)) {
        char bytes[WIRE_CHUNK];
        ssize_t count = fd_read(STDIN_FILENO, bytes, sizeof bytes);
        job->is_input_over = count <= 0 && count != -EAGAIN;
        if (count != -EAGAIN)
            wire_add_line(&job->unsent, ++job->chunks, bytes, count > 0 ? (size_t)count : 0);
    }
    if (job->wire.turns == 0 || job->unsent.length == 0 || job->wire.status >= 0)
        return 0;
    AUTO_FREE char *path = text_format("%s/input", job->path);
    AUTO_FREE char *body = object_of("data", job->unsent.data, "");
    AUTO_SERVICE_CALL call = {.method = "POST", .path = path, .body = body};
    int result = daytona_toolbox(&job->service, job->sandbox, &call, error);
    buf_free(&job->unsent);
    if (result == 0 || call.status == 410)
        return 1;
    /* The command may have ended, and taken the pipe away. */
    struct error ignored;
    return read_log(job, &ignored) >= 0 && job->wire.status >= 0 ? 1 : result;
}

/* Fails once the script is known to have ended, or not to have begun, with the log unfinished. */
static int check_script(struct job *job, struct error *error)
{
    usec_t silence = clock_now() - job->last_news;
    bool is_lost = job->script_status >= 0 && silence > LOG_LAG;
    if (is_lost || (job->wire.turns == 0 && silence > OUTAGE_TIMEOUT)) {
        AUTO_BUF remark = {0};
        mask_message(job->service.secrets, buf_text(&job->wire.remark), job->wire.remark.length,
                     &remark);
        return error_set(error, EIO, "the shell that carries the command's streams %s: %s",
                         is_lost ? "has ended" : "did not start",
                         remark.length ? remark.data : "no reason given");
    }
    if (job->script_status >= 0 || silence < SECOND)
        return 0;
    AUTO_SERVICE_CALL call = {.method = "GET", .path = job->path};
    int result = daytona_toolbox(&job->service, job->sandbox, &call, error);
    if (result == 0 && json_integer(json_get(call.json, "exitCode"), &job->script_status)) {
        job->script_status &= 255;
        job->last_news = clock_now();
    }
    return result < 0 ? bear(job, &call, result) : 0;
}

static int follow(struct job *job, struct error *error)
{
    usec_t pause = FIRST_PAUSE;
    bool has_broken_pipe = false;
    job->last_news = job->last_answer = clock_now();
    for (;;) {
        int grown = read_log(job, error);
        bool is_broken = job->wire.streams[0].is_broken || job->wire.streams[1].is_broken;
        if (wire_is_done(&job->wire))
            return sandbox_status(job->wire.status, is_broken);
        int sent = grown < 0 ? grown : send_input(job, error);
        if (sent < 0 || (!grown && check_script(job, error) < 0))
            return -EIO;
        if (!has_broken_pipe && is_broken)
            has_broken_pipe = send_signal(&job->service, job->sandbox, job->command_tag, SIGPIPE,
                                          error) != SANDBOX_UNKNOWN;
        pause = grown || sent ? FIRST_PAUSE : usec_min(pause * 3 / 2, LONGEST_PAUSE);
        if (wants_input(job))
            fd_wait(STDIN_FILENO, POLLIN, clock_after(pause));
        else
            clock_pause(pause);
    }
}

int daytona_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error)
{
    __attribute__((cleanup(job_free))) struct job job = {.service = SERVICE_CLOSED,
                                                         .sandbox = sandbox,
                                                         .command_tag = command->command_tag,
                                                         .wire = wire_new(),
                                                         .script_status = -1};
    if (wire_add_command(&job.unsent, command, error) < 0 ||
        daytona_connect(&job.service, sandbox, error) < 0 || open_session(&job, error) < 0 ||
        start_script(&job, error) < 0)
        return -EIO;
    int status = follow(&job, error);

    /* Closing a session can end what the command left running, so then it stays. */
    bool is_outlasted = !sandbox->only_command || sandbox->files;
    struct error ignored;
    if (status >= 0 && is_outlasted &&
        send_signal(&job.service, sandbox, job.command_tag, 0, &ignored) == SANDBOX_SAID_GONE)
        close_session(&job.service, sandbox, job.command_tag);
    return status;
}
