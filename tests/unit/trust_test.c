/* Where credentials may go, and when a request is sent again. */
#include <criterion/criterion.h>
#include <errno.h>
#include <time.h>

#include "bridge/http/retry.h"
#include "bridge/http/trust.h"

Test(trust, plain_http_is_for_this_machine_only)
{
    const char *good[] = {"https://service.example/api", "http://127.0.0.1:80", "http://[::1]:1/a",
                          "http://gateway.localhost:9"};
    const char *bad[] = {"http://service.example",
                         "http://127.0.0.1.example",
                         "http://localhost.example",
                         "http://127.0.0.1@service.example",
                         "http://service.example\\@127.0.0.1",
                         "http://service.example#@127.0.0.1",
                         "https://user:word@service.example",
                         "https://service.example/a?b",
                         "https://service.example/a\r\nb",
                         "https://",
                         "ftp://127.0.0.1",
                         "service.example"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_assert_eq(trust_check(good[i], NULL), 0, "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_lt(trust_check(bad[i], NULL), 0, "%s", bad[i]);
}

Test(trust, a_reply_may_name_only_the_services_host_or_one_below_it)
{
    const char *service = "https://app.service.example/api";
    cr_assert_eq(trust_check_named(service, "https://proxy.APP.service.example/x", NULL), 0);
    const char *bad[] = {
        "http://proxy.app.service.example",          "https://notapp.service.example",
        "https://app.service.example.example",       "https://service.example",
        "https://other.example/app.service.example", "http://127.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_lt(trust_check_named(service, bad[i], NULL), 0, "%s", bad[i]);
    cr_assert_lt(trust_check_named("http://127.0.0.1:1", "http://127.0.0.2:1", NULL), 0);
}

static usec_t delay_after(int status, const char *header, int failures)
{
    struct http_exchange exchange = {.status = status};
    buf_format(&exchange.headers, "HTTP/1.1 %d\r\n%s\r\n\r\n", status, header);
    usec_t delay = retry_delay(&exchange, failures);
    buf_free(&exchange.headers);
    return delay;
}

Test(retry, only_what_may_pass_is_tried_again)
{
    const int lasting[] = {200, 302, 400, 401, 403, 404, 409, 501};
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        cr_assert_eq(delay_after(lasting[i], "Retry-After: 1", 0), NEVER, "%d", lasting[i]);
    cr_assert_lt(delay_after(503, "", 0), delay_after(503, "", 3));
    cr_assert_eq(delay_after(503, "", 4), NEVER);
    cr_assert_neq(retry_delay(&(struct http_exchange){.result = -ECONNREFUSED}, 0), NEVER);
    cr_assert_eq(retry_delay(&(struct http_exchange){.result = -EPROTO, .is_untrusted = true}, 0),
                 NEVER);
}

Test(retry, delays_differ)
{
    usec_t first = delay_after(500, "", 2);
    int tries = 0;
    while (tries < 20 && delay_after(500, "", 2) == first)
        tries++;
    cr_assert_lt(tries, 20);
}

Test(retry, the_service_is_waited_for_however_it_asks)
{
    time_t later = time(NULL) + 100;
    char date[64];
    strftime(date, sizeof date, "Retry-After: %a, %d %b %Y %T GMT", gmtime(&later));
    AUTO_FREE char *epoch = text_format("X-RateLimit-Reset: %lld", (long long)later);
    AUTO_FREE char *milliseconds = text_format("x-ratelimit-reset: %lld000", (long long)later);
    const char *headers[] = {"retry-after: 100",
                             "Retry-After-anonymous: 1\r\nRetry-After-sandbox-create: 100",
                             "X-RateLimit-Reset-authenticated: 100",
                             date,
                             epoch,
                             milliseconds};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        usec_t delay = delay_after(429, headers[i], 0);
        cr_assert(delay > 50 * SECOND && delay < 102 * SECOND, "%s", headers[i]);
    }
    cr_assert_lt(delay_after(429, "Retry-After: nan", 0), SECOND);
    cr_assert_lt(delay_after(429, "Retry-After: -5", 0), SECOND);
}
