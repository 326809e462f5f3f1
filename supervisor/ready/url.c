#include "supervisor/ready/url.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bridge/http/transfer.h"
#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "supervisor/ready/attempts.h"

#define REPLY_LIMIT (4 * 1024 * 1024)
#define EXIT_TIMEOUT (1 * SECOND)

/* libcurl blocks and starts threads, so each request is made by a child. */
struct url_check {
    struct ready_attempts attempts;
    struct child_call request;
    int port;
    bool is_local;
};

static int refuse(const char *value, struct error *error)
{
    return error_set(error, EINVAL,
                     "--ready 'url=%s' needs a URL such as http://127.0.0.1:8000/health, whose "
                     "port may be the {NAME} of a --free-port",
                     value);
}

static int validate(const char *value, struct error *error)
{
    AUTO_FREE char *host = url_host(value);
    bool is_http = text_after(value, "http://") || text_after(value, "https://");
    bool has_port = url_port(value) > 0 || strchr(value, '{');
    return is_http && *host && has_port && !strpbrk(value, " \t\r\n") ? 0 : refuse(value, error);
}

static int open_check(struct ready_check *check, struct error *error)
{
    struct url_check *url = check->state = memory_new(sizeof *url);
    *url = (struct url_check){ready_attempts_begin(), CHILD_CALL_NONE, url_port(check->value),
                              url_is_local(check->value)};
    if (url->port < 0)
        return refuse(check->value, error);
    if (libcurl_load(error) < 0)
        return error_set(error, ENOENT, "--ready url= needs libcurl: %s", error->text);
    return 0;
}

/* The status is all that counts, and the body may never end. */
static bool decline_body(void *context, const char *bytes, size_t length)
{
    (void)context;
    (void)bytes;
    (void)length;
    return false;
}

/* Returns the port that answered if it is on this machine, else 0, or a negative errno. A local
 * server's certificate is not checked: who holds the port shows whose server it is. */
static int ask(const struct ready_check *check, struct error *error)
{
    const struct url_check *url = check->state;
    struct http_tls tls = {.skip_verify = url->is_local};
    struct http_exchange exchange = {.request = {.method = "GET",
                                                 .url = check->value,
                                                 .tls = &tls,
                                                 .reply_limit = REPLY_LIMIT,
                                                 .receive = decline_body}};
    http_call_all(&(struct http_batch){
        .exchanges = &exchange, .count = 1, .deadline = clock_after(url->attempts.timeout)});
    http_exchange_free(&exchange);
    if (exchange.result == -ECANCELED || (exchange.status >= 200 && exchange.status < 400))
        return exchange.local_port;
    if (exchange.result == 0)
        return error_set(error, EIO, "it answered with status %d", exchange.status);
    return error_set(error, -exchange.result, "the request failed: %s", exchange.problem.text);
}

static void ask_and_exit(const struct ready_check *check, const struct child_call *call,
                         pid_t keeper)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct error problem;
    int entered = private_enter(check->run->namespaces, &problem);
    fd_close_others(&call->fd, 1, true);
    if (getppid() == keeper)
        child_call_reply(call, entered < 0 ? entered : ask(check, &problem), &problem);
    _exit(EXIT_SUCCESS);
}

static void look(struct ready_check *check)
{
    struct url_check *url = check->state;
    if (url->is_local && !ready_owns_port(check, url->port))
        return;
    pid_t keeper = getpid();
    pid_t pid = child_call_fork(&url->request, &check->seen);
    if (pid == 0)
        ask_and_exit(check, &url->request, keeper);
    if (pid < 0) {
        check->due = ready_attempts_fail(&url->attempts, pid);
        return;
    }
    setpgid(pid, pid);
    check->group = pid;
    check->due = NEVER;
    if (!url->attempts.has_failed)
        error_set(&check->seen, EAGAIN, "the request has had no answer");
}

/* The port is looked at again, since it may have changed hands, or the host may be another name for
 * this machine. */
static void reaped(struct ready_check *check, pid_t pid, int status)
{
    (void)status;
    struct url_check *url = check->state;
    if (pid != check->group)
        return;
    check->group = 0;
    int killed = error_set(&check->seen, ECHILD, "the process that made the request was killed");
    int result = child_call_result(&url->request, killed, &check->seen);
    child_call_close(&url->request);
    bool is_here = url->is_local || result == url->port;
    if (result < 0 || (is_here && !ready_owns_port(check, url->port))) {
        check->due = ready_attempts_fail(&url->attempts, result);
        return;
    }
    check->port = url->port;
    text_replace(&check->url, url_origin(check->value));
    check->has_passed = true;
}

static void stop(struct ready_check *check)
{
    struct url_check *url = check->state;
    if (!check->group)
        return;
    child_call_kill(&url->request, clock_after(EXIT_TIMEOUT));
    child_call_close(&url->request);
    check->group = 0;
}

static void close_check(struct ready_check *check)
{
    free(check->state);
}

const struct ready_kind ready_url_kind = {
    .name = "url",
    .value_name = "URL",
    .validate = validate,
    .open = open_check,
    .look = look,
    .reaped = reaped,
    .stop = stop,
    .close = close_check,
};
