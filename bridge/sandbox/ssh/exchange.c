#include "bridge/sandbox/ssh/exchange.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "helper/base/fd.h"

#define CHUNK 65536
#define KEPT_LIMIT 16384

char *exchange_last_line(const struct login_output *output)
{
    AUTO_TEXTS lines = {0};
    texts_split(&lines, buf_text(&output->kept), "\r\n");
    return lines.count ? text_copy(lines.items[lines.count - 1]) : NULL;
}

static int deliver(struct login_output *output, size_t length)
{
    int result = 0;
    if (output->place == OUTPUT_INSIDE && output->target >= 0)
        result = fd_write_all(output->target, output->pending.data, length);
    else
        buf_add(&output->kept, output->pending.data, length);
    if (output->kept.length > KEPT_LIMIT)
        buf_consume(&output->kept, output->kept.length - KEPT_LIMIT);
    buf_consume(&output->pending, length);
    return result;
}

/* Fails only if the target cannot be written. */
static int receive(struct login_output *output, const char *token)
{
    struct buf *pending = &output->pending;
    ssize_t count = fd_read(output->fd, buf_reserve(pending, CHUNK), CHUNK);
    output->has_closed = count <= 0 && count != -EAGAIN;
    buf_resize(pending, pending->length + (size_t)(count > 0 ? count : 0));
    while (output->place != OUTPUT_AFTER) {
        if (deliver(output, bytes_find_token(pending->data, pending->length, token)) < 0)
            return -EPIPE;
        if (pending->length < strlen(token))
            break;
        buf_consume(pending, strlen(token));
        if (output->place++ == OUTPUT_BEFORE)
            buf_resize(&output->kept, 0);
    }
    return 0;
}

static void take_input(struct login *login)
{
    ssize_t count = fd_read(login->input, buf_reserve(&login->unsent, CHUNK), CHUNK);
    if (count > 0) {
        buf_resize(&login->unsent, (size_t)count);
    } else if (count != -EAGAIN) {
        login->input = -1;
        shutdown(login->out.fd, SHUT_WR);
    }
}

static void send_some(struct login *login)
{
    struct buf *unsent = &login->unsent;
    ssize_t count = send(login->out.fd, unsent->data, unsent->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
        buf_consume(unsent, (size_t)count);
    } else if (errno != EAGAIN) {
        buf_resize(unsent, 0);
        login->input = -1;
    }
}

/* On stdout the status follows the token, in a line of its own. */
static bool has_status(const struct login *login)
{
    const struct login_output *out = &login->out;
    return out->place == OUTPUT_AFTER && strchr(buf_text(&out->pending), '\n');
}

static bool awaits_out(const struct login *login)
{
    return !login->out.has_closed && !has_status(login);
}

static bool awaits_err(const struct login *login)
{
    return !login->err.has_closed && login->err.place != OUTPUT_AFTER;
}

static int carry(struct login *login, usec_t deadline, struct error *error)
{
    bool is_sending = login->unsent.length > 0;
    struct pollfd watched[] = {{awaits_out(login) ? login->out.fd : -1, POLLIN, 0},
                               {awaits_err(login) ? login->err.fd : -1, POLLIN, 0},
                               {is_sending ? login->out.fd : -1, POLLOUT, 0},
                               {is_sending ? -1 : login->input, POLLIN, 0},
                               {login->interrupt, POLLIN, 0}};
    poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    if ((watched[0].revents && receive(&login->out, login->token) < 0) ||
        (watched[1].revents && receive(&login->err, login->token) < 0))
        return -EPIPE;
    if (watched[2].revents)
        send_some(login);
    if (watched[3].revents)
        take_input(login);
    if (watched[4].revents)
        return error_set(error, ENOLINK, "interrupted");
    if (clock_now() >= deadline)
        return error_set(error, ENOLINK, "no answer in %ds", (int)(login->timeout / SECOND));
    return 0;
}

static void begin(struct login *login, const char *script, const struct buf *input)
{
    /* The shell's own stderr is closed off, or it would add "Killed" to a command's. */
    AUTO_FREE char *framed = text_format(
        "_custody_token=%s; printf %%s $_custody_token; printf %%s $_custody_token >&2\n"
        "exec 8>&2 2>/dev/null\n%s\n_custody=$?; exec 2>&8 8>&-\n"
        "printf %%s $_custody_token >&2; printf '%%s%%d\\n' $_custody_token $_custody\n%s",
        login->token, script, input ? "" : LOGIN_NEXT_SCRIPT);
    login_add_line(&login->unsent, framed);
    if (input)
        buf_add(&login->unsent, input->data, input->length);
    login->out.place = login->err.place = OUTPUT_BEFORE;
}

static int explain_loss(const struct login *login, struct error *error)
{
    AUTO_FREE char *complaint = exchange_last_line(&login->err);
    return error_set(error, ENOLINK, "%s", complaint ? complaint : "the connection was lost");
}

int exchange_run(struct login *login, const char *script, const struct buf *input,
                 struct error *error)
{
    begin(login, script, input);
    usec_t deadline = clock_after(login->timeout);
    while (awaits_out(login) || awaits_err(login)) {
        int result = carry(login, deadline, error);
        /* Closing the session does the same to the script as this did to us. */
        if (result == -EPIPE)
            return 128 + SIGPIPE;
        if (result < 0)
            return result;
    }
    if (has_status(login))
        return (int)strtol(login->out.pending.data, NULL, 10) & 0xff;
    return explain_loss(login, error);
}

int exchange_hand_over(struct login *login, const char *script, struct buf *early,
                       struct error *error)
{
    struct login_output *out = &login->out;
    begin(login, script, &(struct buf){.data = ""});
    usec_t deadline = clock_after(login->timeout);
    while (out->place == OUTPUT_BEFORE) {
        if (out->has_closed)
            return explain_loss(login, error);
        if (carry(login, deadline, error) < 0)
            return -ENOLINK;
    }
    buf_add(early, buf_text(&out->kept), out->kept.length);
    buf_add(early, buf_text(&out->pending), out->pending.length);
    return 0;
}
