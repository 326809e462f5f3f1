#include "bridge/sandbox/plugin/call.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/units.h"
#include "helper/mask/tail.h"
#include "helper/process/signals.h"
#include "helper/tree/coprocess.h"
#include "helper/tree/spawn.h"

#define CHANNEL_FD 3
#define LINE_LIMIT 65536
#define CHANNEL_LIMIT (4 << 20)
#define OUTPUT_LIMIT (16 << 20)

/* Both must fit in an error. */
#define WORDS_LIMIT 400
#define OUTPUT_SHOWN 400

/* An operation that was about to finish leaves less doubt if it may. */
#define INTERRUPT_TIMEOUT (3 * SECOND)

static char *masked_words(const struct call *call, const struct json *text)
{
    if (!json_is(text, JSON_STRING))
        return NULL;
    struct buf words = {0};
    mask_message(call->secrets, text->text, text->length, &words);
    if (words.length > WORDS_LIMIT)
        buf_resize(&words, WORDS_LIMIT);
    return buf_take(&words);
}

char *call_words(const struct call *call, const char *key)
{
    return masked_words(call, json_get(call->reply, key));
}

static void take_document(struct call *call, struct json **document)
{
    int64_t version = 0;
    AUTO_FREE char *progress = masked_words(call, json_get(*document, "progress"));
    if (progress) {
        call->has_done_nothing = json_is(json_get(*document, "settled"), JSON_TRUE);
        if (*progress)
            sandbox_tell(call->sandbox, "%s", progress);
    } else if (call->take_found && json_get(*document, "found")) {
        call->take_found(call, json_get(*document, "found"));
    } else if (!json_integer(json_get(*document, "version"), &version)) {
        error_set(&call->fault, EPROTO, "its reply is not an object with a \"version\"");
    } else if (version != PLUGIN_VERSION) {
        error_set(&call->fault, EPROTO, "it speaks version %lld of the protocol, and custody %d",
                  (long long)version, PLUGIN_VERSION);
    } else {
        call->reply = *document;
        *document = NULL;
    }
}

static void take_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct call *call = context;
    AUTO_JSON *document = NULL;
    if (call->fault.text[0])
        return;
    call->taken += length + 1;
    call->has_done_nothing = false;
    if (call->reply)
        error_set(&call->fault, EPROTO, "it went on after its reply");
    else if (status == LINE_TOO_LONG)
        error_set(&call->fault, EPROTO, "its reply is longer than %d bytes", LINE_LIMIT);
    else if (json_parse(bytes, length, &document, NULL) < 0)
        error_set(&call->fault, EPROTO, "its reply is not one line of JSON");
    else
        take_document(call, &document);
}

void call_add_credentials(const struct call *call, struct secrets *secrets)
{
    const char *list = sandbox_get(call->sandbox, "secrets");
    AUTO_TEXTS names = {0};
    texts_split(&names, list ? list : "", " ");
    for (size_t i = 0; i < names.count; i++)
        secrets_add_variable(secrets, names.items[i]);
    const struct sandbox_backend *backend = call->sandbox->backend;
    AUTO_TEXTS values = {0};
    if (backend && backend->find_secrets)
        backend->find_secrets(&values);
    for (size_t i = 0; i < values.count; i++)
        secrets_add(secrets, values.items[i], strlen(values.items[i]), NULL);
}

void call_begin(struct call *call, const struct sandbox *sandbox, const char *operation)
{
    *call = (struct call){.sandbox = sandbox,
                          .operation = operation,
                          .secrets = sandbox->secrets ? sandbox->secrets : secrets_new(),
                          .writer = {.out = &call->request},
                          .lines = {.limit = LINE_LIMIT, .handler = take_line, .context = call}};
    call_add_credentials(call, call->secrets);
    json_begin_object(&call->writer, NULL);
    json_put_integer(&call->writer, "version", PLUGIN_VERSION);
    json_put_text(&call->writer, "operation", operation);
}

void call_free(struct call *call)
{
    if (call->sandbox && call->secrets != call->sandbox->secrets)
        secrets_free(call->secrets);
    buf_free(&call->request);
    lines_free(&call->lines);
    json_free_at(&call->reply);
}

static int complain(const struct call *call, int code, const char *what, struct error *error)
{
    return error_set(error, code, "the %s plugin failed at %s: %s", call->sandbox->backend_name,
                     call->operation, what);
}

int call_reject(const struct call *call, const char *lacking, struct error *error)
{
    AUTO_FREE char *what = text_format("its reply lacks %s", lacking);
    return complain(call, EPROTO, what, error);
}

/* Returns our end of the channel. */
static int get_ready(struct call *call, struct texts *argv, struct texts *environment, int *theirs,
                     struct error *error)
{
    json_end_object(&call->writer);
    buf_add_byte(&call->request, '\n');
    environment_inherit(environment);
    const struct sandbox_backend *backend = call->sandbox->backend;
    if (!backend || !backend->launch)
        texts_add(argv, sandbox_get(call->sandbox, "program"));
    else if (backend->launch(call->sandbox, argv, environment, error) < 0)
        return -ENOENT;
    texts_add(argv, call->operation);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    *theirs = ends[1];
    return ends[0];
}

static struct pollfd watch_channel(const struct call *call, int channel)
{
    return (struct pollfd){channel, POLLIN | (call->sent < call->request.length ? POLLOUT : 0), 0};
}

/* A plugin need not read its request. */
static void send_some(struct call *call, int channel)
{
    size_t left = call->request.length - call->sent;
    if (left == 0)
        return;
    ssize_t count =
        send(channel, call->request.data + call->sent, left, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    call->sent += count < 0 ? left : (size_t)count;
    if (call->sent == call->request.length)
        shutdown(channel, SHUT_WR);
}

static void converse(struct call *call, int *channel)
{
    char bytes[4096];
    send_some(call, *channel);
    while (*channel >= 0 && !call->fault.text[0]) {
        ssize_t count = recv(*channel, bytes, sizeof bytes, MSG_DONTWAIT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0)
            fd_close(channel);
        else if ((call->received += (size_t)count) > CHANNEL_LIMIT)
            error_set(&call->fault, EFBIG, "it sent more than %d MiB", CHANNEL_LIMIT >> 20);
        else
            lines_feed(&call->lines, bytes, (size_t)count);
    }
}

/* `fault` is how it broke the protocol, or NULL if it refused. */
static int fail(const struct call *call, const struct error *fault, struct error *error)
{
    if (call->sandbox->gather_secrets)
        call->sandbox->gather_secrets(call->sandbox);
    AUTO_FREE char *refusal = call_words(call, "error");
    return complain(call, fault ? EPROTO : ECANCELED, fault ? fault->text : refusal, error);
}

/* `status` is a wait status, or -1. Success counts only from a plugin that then exited 0. */
static int judge(struct call *call, int status, struct error *error)
{
    struct error *fault = &call->fault;
    lines_finish(&call->lines);
    if (fault->text[0])
        return fail(call, fault, error);
    if (status < 0)
        error_set(fault, ECHILD, "it could not be run, or not be seen to its end");
    else if (WIFSIGNALED(status))
        error_set(fault, EIO, "it was killed by %s", signal_name(WTERMSIG(status)).text);
    else if (json_text(json_get(call->reply, "error")))
        fault = NULL;
    else if (status != 0)
        error_set(fault, EIO, "it exited with status %d", WEXITSTATUS(status));
    else if (!call->reply)
        error_set(fault, EPROTO, "it exited without a reply on descriptor %d", CHANNEL_FD);
    else if (json_get(call->reply, "error"))
        error_set(fault, EPROTO, "its \"error\" is not text");
    else
        return 0;
    return fail(call, fault, error);
}

static void read_output(struct call *call, int *output, struct tail *tail)
{
    char bytes[4096];
    while (*output >= 0 && tail_total(tail) <= OUTPUT_LIMIT && fd_wait(*output, POLLIN, 0)) {
        ssize_t count = fd_read(*output, bytes, sizeof bytes);
        if (count <= 0)
            fd_close(output);
        else
            tail_feed(tail, bytes, (size_t)count);
    }
    if (tail_total(tail) > OUTPUT_LIMIT && !call->fault.text[0])
        error_set(&call->fault, EFBIG, "it printed more than %d MiB", OUTPUT_LIMIT >> 20);
}

static void add_output(const struct call *call, const struct tail *tail, struct error *error)
{
    AUTO_BUF said = {0};
    bool is_cut = tail_render(tail, call->secrets, &said);
    while (said.length > 0 && said.data[said.length - 1] == '\n')
        buf_resize(&said, said.length - 1);
    if (error && said.length > 0)
        error_set(error, EIO, "%s; it printed: %s%s", error->text, is_cut ? "..." : "", said.data);
}

struct ends {
    struct coprocess coprocess;
    int channel;
    int output;
    struct tail *tail;
};

static void attend(struct call *call, struct ends *ends, usec_t timeout)
{
    const char *chosen = getenv("CUSTODY_PLUGIN_TIMEOUT");
    int64_t duration = 0;
    if (chosen && parse_duration(chosen, &duration) && duration > 0)
        timeout = duration;
    usec_t deadline = clock_after(timeout);
    int interrupt = call->sandbox->interrupt;
    for (bool ended = false; !ended && !call->fault.text[0];) {
        struct pollfd watched[] = {{ends->coprocess.line, POLLIN, 0},
                                   {interrupt, POLLIN, 0},
                                   {ends->output, POLLIN, 0},
                                   watch_channel(call, ends->channel)};
        poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
        ended = watched[0].revents;
        if (watched[1].revents) {
            deadline = usec_min(deadline, clock_after(INTERRUPT_TIMEOUT));
            interrupt = -1;
        }
        converse(call, &ends->channel);
        read_output(call, &ends->output, ends->tail);
        if (!ended && call->has_done_nothing && interrupt != call->sandbox->interrupt)
            error_set(&call->fault, EINTR, "the run ended first");
        else if (!ended && clock_now() >= deadline)
            error_set(&call->fault, ETIMEDOUT, "it did not finish in %gs",
                      (double)timeout / SECOND);
    }
}

/* Whether a plugin that has ended wrote nothing that is still unread. */
static bool has_no_more(const struct call *call, int channel)
{
    char byte = 0;
    return call->received == call->taken &&
           (channel < 0 || recv(channel, &byte, 1, MSG_DONTWAIT) <= 0);
}

int call_make(struct call *call, usec_t timeout, struct error *error)
{
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    AUTO_CLOSE int theirs = -1;
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    struct ends ends = {.channel = get_ready(call, &argv, &environment, &theirs, error),
                        .output = output[0],
                        .tail = tail_new(OUTPUT_SHOWN)};
    struct tethered program = {.argv = argv.items,
                               .environment = &environment,
                               .stream = theirs,
                               .stderr_fd = output[1],
                               .stream_fd = CHANNEL_FD};
    int result =
        ends.channel < 0 ? ends.channel : coprocess_start(&ends.coprocess, &program, error);
    fd_close(&theirs);
    close(output[1]);
    if (result == 0) {
        attend(call, &ends, timeout);
        int status = coprocess_stop(&ends.coprocess);
        call->has_done_nothing = call->has_done_nothing && has_no_more(call, ends.channel);
        result = judge(call, status, error);
        read_output(call, &ends.output, ends.tail);
    }
    if (result < 0)
        add_output(call, ends.tail, error);
    fd_close(&ends.channel);
    fd_close(&ends.output);
    tail_free(ends.tail);
    return result;
}

/* Returns its wait status. A request to end reaches the plugin as it does this process. */
static int attend_attached(struct call *call, int *channel, int signals, pid_t pid, int *ending)
{
    int status = -1;
    for (bool ended = false; !ended;) {
        struct pollfd watched[] = {{signals, POLLIN, 0}, watch_channel(call, *channel)};
        struct signalfd_siginfo signal;
        poll(watched, COUNT_OF(watched), -1);
        while (signals_read(signals, &signal)) {
            if (signals_ask_to_end((int)signal.ssi_signo))
                *ending = (int)signal.ssi_signo;
            else if (signals_concern_command((int)signal.ssi_signo))
                kill(pid, (int)signal.ssi_signo);
        }
        ended = waitpid(pid, &status, WNOHANG) != 0;
        converse(call, channel);
        if (call->fault.text[0] && !ended) {
            fd_close(channel);
            kill(pid, SIGKILL);
        }
    }
    return status;
}

int call_make_attached(struct call *call, struct error *error)
{
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    AUTO_CLOSE int theirs = -1;
    AUTO_CLOSE int channel = get_ready(call, &argv, &environment, &theirs, error);
    AUTO_CLOSE int signals = channel < 0 ? -1 : signals_capture(error);
    pid_t pid = 0;
    struct spawn spawn = {.argv = argv.items,
                          .environment = &environment,
                          .kept_only = true,
                          .terminal = -1,
                          .cgroup = -1,
                          .pid = &pid};
    spawn_place(&spawn, theirs, CHANNEL_FD);
    if (signals < 0 || spawn_start(&spawn, error) != SPAWN_STARTED)
        return -ECHILD;
    fd_close(&theirs);
    int ending = 0;
    int status = attend_attached(call, &channel, signals, pid, &ending);
    if (status > 0 && WIFSIGNALED(status) && signals_ask_to_end(WTERMSIG(status)))
        return WTERMSIG(status);
    int result = judge(call, status, error);
    return result < 0 && ending ? ending : result;
}
