#include "bridge/sandbox/modal/managed_exec.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/modal/gateway.h"
#include "bridge/sandbox/modal/managed_request.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/json_writer.h"
#include "helper/base/random.h"
#include "helper/process/signals.h"

#define RESULT_LIMIT ((size_t)64 << 20)
#define RESULT_TIMEOUT (60 * SECOND)
#define POLL_INTERVAL (250 * MILLISECOND)
#define ARRIVAL_TIMEOUT (5 * SECOND)
#define CANCEL_TIMEOUT (4 * SECOND)
#define KILL_TIMEOUT (15 * SECOND)

/* One for each mark, shared by the driver's forks. Each side sets its own before it reads the
 * other's, so a command is either never sent or known to need a cancel. */
struct notice {
    _Atomic unsigned char signal;
    _Atomic bool is_sent;
};

struct exec {
    struct sandbox *sandbox;
    struct service *service;
    const char *id;
    const struct notice *notice; /* NULL for one that is never cancelled */
    usec_t deadline;
};

int managed_exec_prepare(struct sandbox *sandbox, struct error *error)
{
    void *notices = mmap(NULL, SANDBOX_TAGS_PER_RUN * sizeof(struct notice), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (notices == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    sandbox->state = notices;
    return 0;
}

static struct notice *notice_of(const struct sandbox *sandbox, int64_t command_tag)
{
    struct notice *notices = sandbox->state;
    return notices ? &notices[command_tag % SANDBOX_TAGS_PER_RUN] : NULL;
}

static char *id_of(const struct sandbox *sandbox, int64_t command_tag)
{
    AUTO_FREE char *digits = text_format("%lld", (long long)command_tag);
    return gateway_uuid(sandbox, digits);
}

static char *path_of(const struct exec *exec, const char *action)
{
    AUTO_FREE char *rest = text_format("execs/%s%s", exec->id, action);
    return gateway_path(exec->sandbox, rest);
}

static int send_cancel(const struct exec *exec, struct error *error)
{
    AUTO_FREE char *path = path_of(exec, "/cancel");
    AUTO_SERVICE_CALL call = {.method = "POST", .path = path, .timeout = CANCEL_TIMEOUT};
    return gateway_perform(exec->service, exec->sandbox, &call, error);
}

static bool has_status(const struct json *reply, const char *status)
{
    return text_equal(json_text(json_get(reply, "status")), status);
}

static bool is_final(const struct json *reply)
{
    return has_status(reply, "completed") || has_status(reply, "failed") ||
           has_status(reply, "cancelled") || has_status(reply, "timeout");
}

static usec_t timeout_of(const struct exec *exec)
{
    return exec->deadline == NEVER ? RESULT_TIMEOUT : KILL_TIMEOUT;
}

/* Until `arrival`, not being found only means that the request is still on its way. */
static int await_result(const struct exec *exec, usec_t arrival, struct json **final,
                        struct error *error)
{
    AUTO_FREE char *path = path_of(exec, "");
    usec_t given_up = clock_after(RESULT_TIMEOUT);
    bool has_cancelled = false;
    for (usec_t pause = 0;
         service_pause(exec->service, &pause, POLL_INTERVAL, exec->deadline) == 0;) {
        if (exec->notice && exec->notice->signal && !has_cancelled)
            has_cancelled = send_cancel(exec, error) == 0;
        AUTO_SERVICE_CALL call = {.method = "GET",
                                  .path = path,
                                  .timeout = timeout_of(exec),
                                  .each_timeout = timeout_of(exec) / 2,
                                  .reply_limit = RESULT_LIMIT};
        int result = gateway_perform(exec->service, exec->sandbox, &call, error);
        if (result == 0 && !json_text(json_get(call.json, "status")))
            return service_nonsense(exec->service, &call, "a status", error);
        if (result == 0 && is_final(call.json)) {
            *final = call.json;
            call.json = NULL;
            return 0;
        }
        bool may_pass =
            result != -EFBIG && (call.status == 0 || call.status == 429 || call.status >= 500 ||
                                 (call.status == 401 && gateway_awaits_renewal()));
        if (result == 0)
            given_up = clock_after(RESULT_TIMEOUT);
        else if (clock_now() >= (call.status == 404 ? arrival : may_pass ? given_up : 0))
            return error_set(error, EIO,
                             "lost the command, which is not sent again (a sandbox ends at its "
                             "--ttl): %s",
                             error->text);
    }
    return error_set(error, ETIMEDOUT, "the tool gateway gave no result in time");
}

static char *describe(const struct exec *exec, const struct managed_request *request)
{
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "execId", exec->id);
    json_put_text(&writer, "command", request->line.data + strspn(request->line.data, " "));
    json_put_text(&writer, "cwd", GATEWAY_HOME);
    json_put_integer(&writer, "timeoutMs",
                     exec->notice ? gateway_life(exec->sandbox) : KILL_TIMEOUT / MILLISECOND);
    if (request->input.length > 0)
        json_put_bytes(&writer, "stdinData", request->input.data, request->input.length);
    json_end_object(&writer);
    return buf_take(&body);
}

static int run(const struct exec *exec, const struct managed_request *request, struct json **final,
               struct error *error)
{
    AUTO_FREE char *path = gateway_path(exec->sandbox, "execs");
    AUTO_FREE char *body = describe(exec, request);
    AUTO_SERVICE_CALL call = {.method = "POST",
                              .path = path,
                              .body = body,
                              .is_unrepeatable = true,
                              .timeout = timeout_of(exec),
                              .reply_limit = RESULT_LIMIT};
    int result = gateway_perform(exec->service, exec->sandbox, &call, error);
    if (result == 0 && is_final(call.json)) {
        *final = call.json;
        call.json = NULL;
        return 0;
    }
    if (result == 0)
        return await_result(exec, 0, final, error);
    if (!call.is_in_doubt)
        return result;
    struct error later;
    if (await_result(exec, clock_after(ARRIVAL_TIMEOUT), final, &later) == 0)
        return 0;
    return error_set(error, EIO, "%s; then %s", error->text, later.text);
}

/* A negative code is a signal. A command that the gateway cut short never counts as a success. */
static int status_of(const struct json *final, int signal, struct error *error)
{
    int64_t code = 0;
    bool has_code = json_integer(json_get(final, "returncode"), &code) && code > -128 && code < 256;
    if (has_status(final, "timeout") && code <= 0)
        return 124;
    if (has_status(final, "cancelled") && (signal || code <= 0))
        return 128 + (signal ? signal : SIGINT);
    if (!has_code)
        return error_set(error, EPROTO, "the tool gateway says '%s' but gives no exit status",
                         json_text(json_get(final, "status")));
    return (int)(code < 0 ? 128 - code : code);
}

int managed_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error)
{
    struct notice *notice = notice_of(sandbox, command->command_tag);
    AUTO_MANAGED_REQUEST request = {0};
    AUTO_SERVICE service = SERVICE_CLOSED;
    int result = managed_request_make(&request, sandbox, command, &notice->signal, error);
    if (result == 0)
        result = gateway_connect(&service, sandbox, error);
    notice->is_sent = result == 0;
    if (notice->signal)
        return 128 + notice->signal;

    AUTO_FREE char *id = id_of(sandbox, command->command_tag);
    AUTO_JSON *final = NULL;
    if (result == 0)
        result = run(&(struct exec){sandbox, &service, id, notice, NEVER}, &request, &final, error);
    if (result < 0)
        return result;
    const struct json *output = json_get(final, "output");
    result = json_is(output, JSON_STRING)
                 ? fd_write_all(STDOUT_FILENO, output->text, output->length)
                 : 0;
    return sandbox_status(status_of(final, notice->signal, error), result < 0);
}

/* The cancel route is not known to reach a process that has left the command's session. */
static enum sandbox_presence kill_descendants(struct sandbox *sandbox, struct service *service,
                                              int64_t command_tag, struct error *error)
{
    AUTO_FREE char *script = shell_kill_script(command_tag, command_tag, SIGKILL);
    AUTO_TEXTS argv = {0};
    AUTO_MANAGED_REQUEST request = {0};
    shell_put_first(&argv, script);
    exports_add_words(&request.line, &argv);

    AUTO_FREE char *once = random_hex(16);
    AUTO_FREE char *id = gateway_uuid(sandbox, once);
    AUTO_JSON *final = NULL;
    struct exec exec = {sandbox, service, id, NULL, clock_after(KILL_TIMEOUT)};
    int status = run(&exec, &request, &final, error) < 0 ? -1 : status_of(final, 0, error);
    if (status > 0)
        error_set(error, EBUSY, "the search for its processes ended with status %d", status);
    return status == 0 ? SANDBOX_SAID_GONE : status == 1 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
}

enum sandbox_presence managed_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error)
{
    if (signal != SIGKILL && !signals_ask_to_end(signal)) {
        error_set(error, ENOTSUP, "the tool gateway can cancel a command, but not signal it");
        return SANDBOX_UNKNOWN;
    }
    struct notice *notice = notice_of(sandbox, command_tag);
    if (notice)
        notice->signal = (unsigned char)signal;
    if (notice && !notice->is_sent)
        return SANDBOX_GONE;

    AUTO_SERVICE service = SERVICE_CLOSED;
    if (gateway_connect(&service, sandbox, error) < 0)
        return SANDBOX_UNKNOWN;
    AUTO_FREE char *id = id_of(sandbox, command_tag);
    if (send_cancel(&(struct exec){.sandbox = sandbox, .service = &service, .id = id}, error) == 0)
        error_set(error, EBUSY, "it was cancelled, and may not have ended yet");
    if (signal != SIGKILL || sandbox->only_command)
        return SANDBOX_UNKNOWN;
    return kill_descendants(sandbox, &service, command_tag, error);
}
