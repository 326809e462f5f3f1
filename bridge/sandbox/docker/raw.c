#include "bridge/sandbox/docker/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/docker/dial.h"
#include "helper/base/fd.h"

/* An engine asks the registry before it answers a pull. */
#define HEAD_PATIENCE (120 * SECOND)
#define REFUSAL_PATIENCE (5 * SECOND)
#define PIECE 16384

void raw_close(struct raw *raw)
{
    fd_close(&raw->fd);
    head_free(&raw->head);
    buf_free(&raw->early);
}

static ssize_t receive(struct raw *raw, usec_t deadline)
{
    if (!fd_wait(raw->fd, POLLIN, deadline))
        return -ETIMEDOUT;
    ssize_t count = fd_read(raw->fd, buf_reserve(&raw->early, PIECE), PIECE);
    buf_resize(&raw->early, raw->early.length + (count > 0 ? (size_t)count : 0));
    return count;
}

static int send_all(int fd, const struct buf *request, usec_t deadline)
{
    for (size_t sent = 0; sent < request->length;) {
        if (!fd_wait(fd, POLLOUT, deadline))
            return -ETIMEDOUT;
        ssize_t count =
            send(fd, request->data + sent, request->length - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN)
            return -errno;
        sent += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int exchange(struct raw *raw, const struct buf *request)
{
    usec_t deadline = clock_after(HEAD_PATIENCE);
    int result = send_all(raw->fd, request, deadline);
    while (result == 0) {
        ssize_t count = receive(raw, deadline);
        if (count <= 0)
            return count < 0 ? (int)count : -ECONNRESET;
        result = head_parse_reply(raw->early.data, raw->early.length, &raw->head);
    }
    if (result < 0)
        return result;
    buf_consume(&raw->early, raw->head.length);
    raw->body = body_of_reply(&raw->head, "POST");
    return 0;
}

int raw_read_body(struct raw *raw, usec_t patience, struct buf *payload)
{
    if (raw->body.state == BODY_DONE)
        return 0;
    ssize_t count = raw->early.length > 0 ? 1 : receive(raw, clock_after(patience));
    if (count == 0)
        return raw->body.state == BODY_ENDLESS ? 0 : -ECONNRESET;
    if (count > 0)
        count = body_scan(&raw->body, raw->early.data, raw->early.length, payload);
    buf_resize(&raw->early, 0);
    return count < 0 ? (int)count : 1;
}

static int explain_refusal(struct raw *raw, const struct link *link, struct error *error)
{
    AUTO_BUF text = {0};
    while (text.length < PIECE && raw_read_body(raw, REFUSAL_PATIENCE, &text) > 0)
        continue;
    AUTO_JSON *reply = NULL;
    json_parse(buf_text(&text), text.length, &reply, NULL);
    const char *message = json_text(json_get(reply, "message"));
    if (!message)
        message = buf_text(&text);
    return error_set(error, EIO, "Docker at %s answered %d: %.*s", link->endpoint.host,
                     raw->head.status, (int)strcspn(message, "\r\n"), message);
}

int raw_post(struct raw *raw, const struct link *link, const char *path, const char *headers,
             const char *body, struct error *error)
{
    int fd = docker_dial(&link->endpoint, error);
    if (fd < 0)
        return fd;
    raw->fd = fd;
    const char *version = link->engine.api_version;
    AUTO_BUF request = {0};
    buf_format(&request,
               "POST %s%s%s%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
               "Content-Length: %zu\r\n%s\r\n%s",
               docker_endpoint_path(&link->endpoint), version[0] ? "/v" : "", version, path,
               strlen(body), headers, body);
    int result = exchange(raw, &request);
    if (result < 0)
        return error_set(error, -result, "Docker at %s gave no answer: %s", link->endpoint.host,
                         strerror(-result));
    return raw->head.status == 101 || raw->head.status == 200 ? 0
                                                              : explain_refusal(raw, link, error);
}

struct report {
    int result;
    struct error error;
};

static _Noreturn void work_apart(struct sandbox *sandbox,
                                 int (*work)(struct sandbox *sandbox, struct error *error),
                                 pid_t parent, int reports)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    int kept[] = {reports, sandbox->progress};
    fd_close_others(kept, sandbox->progress >= 0 ? 2 : 1, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct report report = {0};
    report.result = work(sandbox, &report.error);
    fd_close(&sandbox->progress);
    fd_write_all(reports, &report, sizeof report);
    for (;;)
        pause();
}

int raw_apart(struct sandbox *sandbox, int (*work)(struct sandbox *sandbox, struct error *error),
              bool stays, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reports = ends[0];
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        work_apart(sandbox, work, parent, ends[1]);
    fd_close(&ends[1]);
    if (child < 0)
        return error_from_errno(error, "cannot start a process");

    struct pollfd watched[] = {{reports, POLLIN, 0}, {sandbox->interrupt, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) <= 0)
        continue;
    struct report report = {-EINTR, {"the request to Docker was cut short"}};
    if (watched[0].revents)
        fd_read(reports, &report, sizeof report);
    if (report.result < 0 || !stays) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return report.result < 0 ? error_set(error, -report.result, "%s", report.error.text) : 0;
}
