#include "bridge/kubernetes/exec.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/http/retry.h"
#include "bridge/http/stream.h"
#include "bridge/kubernetes/pump.h"
#include "helper/base/base64.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/base/random.h"
#include "helper/base/units.h"

#define START_TIMEOUT (60 * SECOND)
#define REFUSAL_LIMIT 65536

/* The carrier's first reply, if it is not 0 or a refusal like any other. */
#define UNAUTHORIZED (-EKEYREJECTED)

static char *exec_path(const struct kube *kube, const struct kube_exec *exec)
{
    AUTO_BUF rest = {0};
    quote_url(&rest, exec->pod);
    buf_format(&rest, "/exec?stdin=1&stdout=1&stderr=1%s", exec->container ? "&container=" : "");
    quote_url(&rest, exec->container ? exec->container : "");
    for (char *const *word = exec->argv; *word; word++) {
        buf_add_text(&rest, "&command=");
        quote_url(&rest, *word);
    }
    return kube_path(kube, "pods/%s", rest.data);
}

static void add_upgrade_headers(struct texts *headers)
{
    AUTO_FREE char *nonce = random_hex(8);
    AUTO_BUF key = {0};
    base64_encode(&key, nonce, strlen(nonce));
    texts_add(headers, "Connection: Upgrade");
    texts_add(headers, "Upgrade: websocket");
    texts_add(headers, "Sec-WebSocket-Version: 13");
    texts_add(headers, "Sec-WebSocket-Protocol: v5.channel.k8s.io");
    texts_adopt(headers, TEXT_JOIN("Sec-WebSocket-Key: ", key.data));
}

static void ask(struct raw *raw, struct http_exchange *exchange, usec_t deadline)
{
    *raw = (struct raw){.headers = &exchange->headers};
    raw->fd = exchange->result = http_stream_open(&exchange->request, deadline, &exchange->problem);
    if (exchange->result < 0)
        return;
    exchange->was_sent = true;
    exchange->result = raw_request(raw, &exchange->request, deadline, &exchange->problem);
    exchange->status = raw->head.status;
    while (exchange->result == 0 && exchange->status != 101 &&
           exchange->body.length < REFUSAL_LIMIT &&
           raw_read_body(raw, deadline, &exchange->body) > 0)
        continue;
}

/* It asks again only if the command cannot have started. */
static int upgrade(struct service *service, const char *path, struct raw *raw, struct error *error)
{
    AUTO_FREE char *url = TEXT_JOIN(service->url, path);
    add_upgrade_headers(&service->headers);
    usec_t deadline = clock_after(START_TIMEOUT);
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path};
    for (int failures = 0;; failures++) {
        struct http_exchange exchange = {
            .request = {.method = call.method,
                        .url = url,
                        .proxy = service->proxy,
                        .tls = service->tls,
                        .headers = (const char *const *)service->headers.items}};
        ask(raw, &exchange, deadline);
        usec_t delay = retry_is_in_doubt(&exchange) ? NEVER : retry_delay(&exchange, failures);
        int result = service_take_reply(service, &call, &exchange, error);
        http_exchange_free(&exchange);
        if (call.status == 101)
            return 0;
        raw_close(raw);
        if (result == 0)
            return service_nonsense(service, &call, "a WebSocket", error);
        if (call.status == 403 && !call.json)
            return error_set(error, EPERM, "%s (custody needs Kubernetes 1.30 or newer)",
                             error->text);
        result = kube_explain(&call, result, error);
        if (clock_after(delay) >= deadline)
            return call.status == 401 ? UNAUTHORIZED : result;
        clock_pause(delay);
    }
}

static int read_status(const struct kube *kube, const struct buf *text, struct error *error)
{
    AUTO_JSON *status = NULL;
    if (json_parse(buf_text(text), text->length, &status, NULL) < 0)
        return error_set(error, ECONNRESET, "the connection to the pod ended before the command");
    if (text_equal(json_text(json_get(status, "status")), "Success"))
        return 0;
    const struct json *causes = json_get(json_get(status, "details"), "causes");
    for (const struct json *cause = json_first(causes); cause; cause = cause->next) {
        const char *number = json_text(json_get(cause, "message"));
        int64_t code;
        if (text_equal(json_text(json_get(cause, "reason")), "ExitCode") && number &&
            parse_number(number, 1, 255, &code))
            return (int)code;
    }
    const char *message = json_text(json_get(status, "message"));
    AUTO_BUF masked = {0};
    if (message)
        mask_message(kube->service.secrets, message, strlen(message), &masked);
    return error_set(error, ENOEXEC, "Kubernetes could not run the command: %s", buf_text(&masked));
}

/* It replies twice: when the server has answered, and with the command's status. */
static _Noreturn void carry(struct kube *kube, const char *path, const struct kube_stream *ends,
                            pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    fd_close_others((int[]){ends->fd, ends->errors, ends->carrier.fd}, 3, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct raw raw;
    struct error error = {0};
    int result = upgrade(&kube->service, path, &raw, &error);
    child_call_reply(&ends->carrier, result, &error);
    if (result == 0) {
        struct buf status = {0};
        pump_run(&raw, ends->fd, ends->errors, &status);
        child_call_reply(&ends->carrier, read_status(kube, &status, &error), &error);
    }
    _exit(EXIT_SUCCESS);
}

static int await_reply(const struct kube_stream *stream, int interrupt, usec_t deadline,
                       struct error *error)
{
    struct pollfd watched[] = {{stream->carrier.fd, POLLIN, 0}, {interrupt, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline)) < 0 && errno == EINTR)
        continue;
    if (watched[1].revents)
        return error_set(error, EINTR, "the run is ending");
    if (!watched[0].revents)
        return error_set(error, ETIMEDOUT, "Kubernetes did not report on the command in time");
    struct error problem = {.text = "the process that held the connection to the pod was killed"};
    int result = child_call_result(&stream->carrier, -ECONNRESET, &problem);
    return result < 0 ? error_set(error, -result, "%s", problem.text) : result;
}

static int make_pair(int *ours, int *theirs, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

static int start_carrier(struct kube *kube, const char *path, struct kube_stream *stream,
                         struct error *error)
{
    AUTO_CLOSE int data = -1;
    AUTO_CLOSE int errors = -1;
    int result = kube_prepare(kube, error);
    if (result < 0 || (result = make_pair(&stream->fd, &data, error)) < 0 ||
        (result = make_pair(&stream->errors, &errors, error)) < 0)
        return result;
    pid_t parent = getpid();
    pid_t child = child_call_fork(&stream->carrier, error);
    if (child == 0)
        carry(kube, path, &(struct kube_stream){data, errors, stream->carrier}, parent);
    return child < 0 ? child
                     : await_reply(stream, kube->service.interrupt,
                                   clock_after(START_TIMEOUT + SECOND), error);
}

int kube_exec_start(struct kube *kube, const struct kube_exec *exec, struct kube_stream *stream,
                    struct error *error)
{
    AUTO_FREE char *path = exec_path(kube, exec);
    *stream = KUBE_STREAM_CLOSED;
    int result = start_carrier(kube, path, stream, error);
    if (result == UNAUTHORIZED && kube_forget_credentials(kube)) {
        kube_stream_close(stream);
        result = start_carrier(kube, path, stream, error);
    }
    if (result < 0)
        kube_stream_close(stream);
    return result == UNAUTHORIZED ? error_set(error, EACCES, "%s", error ? error->text : "")
                                  : result;
}

int kube_exec_finish(struct kube_stream *stream, usec_t deadline, struct error *error)
{
    int result = await_reply(stream, -1, deadline, error);
    kube_stream_close(stream);
    return result;
}

void kube_stream_close(struct kube_stream *stream)
{
    if (stream->carrier.pid > 0)
        child_call_kill(&stream->carrier, NEVER);
    child_call_close(&stream->carrier);
    fd_close(&stream->fd);
    fd_close(&stream->errors);
    *stream = KUBE_STREAM_CLOSED;
}
