#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/http/raw.h"
#include "helper/base/fd.h"

#define TIMEOUT (30 * SECOND)
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

static struct raw raw = {.fd = -1};
static struct http_exchange exchange;
static int server = -1;

static void hang_up(void)
{
    raw_close(&raw);
    http_exchange_free(&exchange);
    fd_close(&server);
}

TestSuite(raw, .fini = hang_up);

/* The reply is there before the request, so one thread can play both sides. */
static void prepare(const char *reply)
{
    hang_up();
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    raw = (struct raw){.fd = ends[0]};
    server = ends[1];
    exchange =
        (struct http_exchange){.request = {.method = "GET", .url = "http://localhost/a?b=c"}};
    cr_assert_eq(fd_write_all(server, reply, strlen(reply)), 0);
}

static int ask(usec_t timeout)
{
    usec_t deadline = clock_after(timeout);
    int result = raw_request(&raw, &exchange.request, deadline, &exchange.problem);
    if (result < 0)
        return result;
    do
        result = raw_read_body(&raw, deadline, &exchange.body);
    while (result > 0);
    return result;
}

Test(raw, a_request_has_its_target_headers_and_body)
{
    prepare("HTTP/1.1 404 Not Found\r\nApi-Version: 1.41\r\nContent-Length: 2\r\n\r\nno");
    exchange.request.method = "POST";
    exchange.request.headers = (const char *const[]){"A: b", NULL};
    exchange.request.body = "{}";
    exchange.request.body_length = 2;
    cr_assert_eq(ask(TIMEOUT), 0);
    char sent[256] = "";
    cr_assert_gt(read(server, sent, sizeof sent - 1), 0);
    cr_assert_str_eq(sent, "POST /a?b=c HTTP/1.1\r\nUser-Agent: " HTTP_AGENT
                           "\r\nA: b\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}");
    cr_assert_eq(raw.head.status, 404);
    cr_assert_str_eq(buf_text(&exchange.body), "no");
}

Test(raw, a_reply_that_is_cut_short_anywhere_is_an_error)
{
    const char *const replies[] = {OK "Content-Length: 2\r\n\r\n[]",
                                   CHUNKED "1\r\n[\r\n1\r\n]\r\n0\r\n\r\n"};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        for (size_t length = 0; length <= strlen(replies[i]); length++) {
            bool is_whole = length == strlen(replies[i]);
            AUTO_FREE char *part = text_copy_bytes(replies[i], length);
            prepare(part);
            shutdown(server, SHUT_WR);
            cr_assert_eq(ask(TIMEOUT), is_whole ? 0 : -ECONNRESET, "%s", part);
        }
        cr_assert_str_eq(buf_text(&exchange.body), "[]");
    }
}

Test(raw, a_bad_reply_is_refused_without_waiting_for_its_end)
{
    prepare("SSH-2.0-OpenSSH\r\n\r\n");
    cr_assert_eq(ask(TIMEOUT), -EPROTO);
    cr_assert_str_eq(exchange.problem.text, "the reply is not HTTP");
    prepare(CHUNKED "xyz\r\n");
    cr_assert_eq(ask(TIMEOUT), -EPROTO);
}

Test(raw, a_server_that_stops_talking_or_listening_meets_the_deadline)
{
    const char *const replies[] = {"", OK, OK "Content-Length: 2\r\n\r\n["};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        prepare(replies[i]);
        cr_assert_eq(ask(20 * MILLISECOND), -ETIMEDOUT);
    }
    prepare("");
    exchange.request.body_length = (size_t)16 << 20;
    AUTO_FREE char *body = memory_new(exchange.request.body_length);
    exchange.request.body = body;
    cr_assert_eq(ask(200 * MILLISECOND), -ETIMEDOUT);
}

Test(raw, a_refusal_is_read_though_the_server_has_hung_up)
{
    prepare("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
    fd_close(&server);
    cr_assert_eq(ask(TIMEOUT), 0);
    cr_assert_eq(raw.head.status, 413);
}

Test(raw, a_path_cannot_add_to_the_request)
{
    const char *const urls[] = {"http://localhost/a b", "http://localhost/a\r\nX:y"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        prepare(OK "Content-Length: 0\r\n\r\n");
        exchange.request.url = urls[i];
        cr_assert_eq(ask(TIMEOUT), -EINVAL);
        cr_assert_eq(recv(server, (char[1]){0}, 1, MSG_DONTWAIT), -1);
    }
}
