#include "bridge/http/service.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "bridge/http/retry.h"
#include "bridge/http/trust.h"
#include "helper/base/quote.h"

#define QUOTED_LIMIT 400

int service_add_header(struct service *service, const char *name, const char *value,
                       struct error *error)
{
    for (const unsigned char *byte = (const unsigned char *)value; *byte; byte++)
        if (*byte < ' ' || *byte > '~')
            return error_set(error, EINVAL,
                             "the %s for %s holds a line end or another byte that is not text",
                             text_equal(name, "Authorization") ? "token" : name, service->title);
    texts_adopt(&service->headers, text_format("%s: %s", name, value));
    return 0;
}

int service_open(struct service *service, const char *url, const char *token, struct error *error)
{
    service->url = trust_tidy(url);
    if (trust_check(service->url, error) < 0)
        return error_set(error, EINVAL, "the address of %s %s", service->title, error->text);
    if (!service->secrets)
        service->secrets = service->own_secrets = secrets_new();
    if (!token)
        return 0;
    secrets_add(service->secrets, token, strlen(token), NULL);
    AUTO_FREE char *bearer = text_format("Bearer %s", token);
    return service_add_header(service, "Authorization", bearer, error);
}

void service_close(struct service *service)
{
    http_pool_close(&service->pool);
    texts_free(&service->headers);
    secrets_free(service->own_secrets);
    free(service->url);
    *service = SERVICE_CLOSED;
}

void service_call_free(struct service_call *call)
{
    buf_free(&call->reply);
    json_free_at(&call->json);
    call->json = NULL;
}

static const char *own_words(const struct service_call *call)
{
    const struct json *detail = json_get(call->json, "error");
    const struct json *places[] = {json_get(detail, "message"),
                                   json_get(call->json, "message"),
                                   json_first(json_get(call->json, "message")),
                                   detail,
                                   json_get(detail, "code"),
                                   json_get(call->json, "code")};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (json_text(places[i]) && *json_text(places[i]))
            return json_text(places[i]);
    return call->reply.length > 0 ? call->reply.data : "no reason given";
}

static int explain_refusal(const struct service *service, const struct service_call *call,
                           struct error *error)
{
    const char *words =
        call->status / 100 == 3 ? "a redirect, which custody does not follow" : own_words(call);
    AUTO_BUF masked = {0};
    mask_message(service->secrets, words, strlen(words), &masked);
    for (char *end = masked.data; end && (end = strpbrk(end, "\r\n"));)
        *end = ' ';
    bool is_denied = call->status == 401 || call->status == 403;
    AUTO_FREE char *advice =
        is_denied && service->advice ? text_format(" (%s)", service->advice) : text_copy("");
    return error_set(error, is_denied ? EACCES : EIO, "%s answered %d to %s %.*s: %.*s%s",
                     service->title, call->status, call->method, (int)strcspn(call->path, "?"),
                     call->path, QUOTED_LIMIT, buf_text(&masked), advice);
}

int service_nonsense(const struct service *service, const struct service_call *call,
                     const char *what, struct error *error)
{
    return error_set(error, EPROTO, "%s's answer to %s %.*s lacks %s", service->title, call->method,
                     (int)strcspn(call->path, "?"), call->path, what);
}

struct attempt {
    struct service_call *call;
    bool has_received;
};

static bool pass_on(void *context, const char *bytes, size_t length)
{
    struct attempt *attempt = context;
    attempt->has_received = true;
    return attempt->call->receive(attempt->call->context, bytes, length);
}

/* libcurl itself reads no variable for this, as curl and the services' own clients do. */
static char *trusted_authorities(void)
{
    char *path = getenv("CURL_CA_BUNDLE");
    path = path && *path ? path : getenv("SSL_CERT_FILE");
    return path && *path ? path : NULL;
}

static void send_once(struct service *service, struct attempt *attempt, usec_t deadline,
                      struct http_exchange *exchange)
{
    const struct service_call *call = attempt->call;
    AUTO_FREE char *url = text_format("%s%s", call->base ? call->base : service->url, call->path);
    AUTO_TEXTS headers = {0};
    for (size_t i = 0; i < service->headers.count; i++)
        texts_add(&headers, service->headers.items[i]);
    if (call->header)
        texts_add(&headers, call->header);
    const char *type = call->content_type ? call->content_type : "application/json";
    texts_adopt(&headers,
                call->body ? TEXT_JOIN("Content-Type: ", type) : text_copy("Content-Type:"));
    struct http_tls tls =
        service->tls ? *service->tls : (struct http_tls){.authority = trusted_authorities()};
    const char *body = !call->body && text_equal(call->method, "POST") ? "" : call->body;
    exchange->request = (struct http_request){
        .method = call->method,
        .url = url,
        .proxy = service->proxy,
        .tls = &tls,
        .headers = (const char *const *)headers.items,
        .body = body,
        .body_length = body ? strlen(body) : 0,
        .reply_limit = call->reply_limit ? call->reply_limit : SERVICE_REPLY_LIMIT,
        .is_unrepeatable = call->is_unrepeatable,
        .receive = call->receive ? pass_on : NULL,
        .context = attempt,
    };
    http_call_all(&(struct http_batch){
        .exchanges = exchange,
        .count = 1,
        .deadline =
            call->each_timeout ? usec_min(deadline, clock_after(call->each_timeout)) : deadline,
        .interrupt = &service->interrupt,
        .pool = &service->pool});
    exchange->request = (struct http_request){0};
}

int service_take_reply(const struct service *service, struct service_call *call,
                       struct http_exchange *exchange, struct error *error)
{
    service_call_free(call);
    call->status = exchange->result < 0 ? 0 : exchange->status;
    call->is_in_doubt = call->is_in_doubt || retry_is_in_doubt(exchange);
    if (exchange->result < 0)
        return error_set(error, -exchange->result, "no answer from %s at %s to %s %.*s: %s",
                         service->title, call->base ? call->base : service->url, call->method,
                         (int)strcspn(call->path, "?"), call->path, exchange->problem.text);
    call->reply = exchange->body;
    exchange->body = (struct buf){0};
    json_parse(buf_text(&call->reply), call->reply.length, &call->json, NULL);
    return call->status / 100 == 2 ? 0 : explain_refusal(service, call, error);
}

static int rest(const struct service *service, usec_t duration)
{
    struct pollfd interrupt = {service->interrupt, POLLIN, 0};
    return poll(&interrupt, 1, clock_poll_timeout(clock_after(duration))) > 0 ? -EINTR : 0;
}

int service_perform(struct service *service, struct service_call *call, struct error *error)
{
    if (call->base && !trust_shares_domain(service->url, call->base, service->vendor) &&
        trust_check_named(service->url, call->base, error) < 0)
        return error_set(error, EPERM, "%s named an address that %s", service->title,
                         error ? error->text : "");
    usec_t deadline = clock_after(call->timeout ? call->timeout : SERVICE_TIMEOUT);
    usec_t busy_deadline = clock_after(call->timeout ? 0 : service->busy_timeout);
    call->is_in_doubt = false;
    for (int failures = 0;; failures++) {
        struct attempt attempt = {.call = call};
        struct http_exchange exchange = {0};
        send_once(service, &attempt, deadline, &exchange);
        int result = service_take_reply(service, call, &exchange, error);
        usec_t delay = retry_delay(&exchange, failures);
        http_exchange_free(&exchange);
        if (delay == NEVER || attempt.has_received || (call->is_unrepeatable && call->is_in_doubt))
            return result;
        if (call->status == 429 && clock_after(delay) < busy_deadline)
            deadline = clock_after(delay + SERVICE_TIMEOUT);
        if (clock_after(delay) >= deadline)
            return call->status != 429 || !error
                       ? result
                       : error_set(error, EAGAIN, "%s (try again in %lld s)", error->text,
                                   (long long)(delay / SECOND) + 1);
        if (rest(service, delay) < 0)
            return -EINTR;
    }
}

static int read_page(struct service *service, const struct service_listing *listing,
                     struct texts *cursors, struct error *error)
{
    AUTO_BUF path = {0};
    buf_format(&path, "%s%s", listing->path, cursors->count > 0 ? "&cursor=" : "");
    if (cursors->count > 0)
        quote_url(&path, cursors->items[cursors->count - 1]);
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path.data};
    int result = service_perform(service, &call, error);
    if (result < 0)
        return result;
    const struct json *items = json_get(call.json, listing->items);
    if (!json_is(items, JSON_ARRAY))
        return service_nonsense(service, &call, "a list", error);
    for (const struct json *item = json_first(items); item; item = item->next)
        listing->each(listing->context, item);

    const struct json *cursor = listing->cursor(call.json);
    const char *next = json_is(cursor, JSON_NUMBER) ? cursor->text : json_text(cursor);
    if (!cursor || json_is(cursor, JSON_NULL) || (next && !*next))
        return 0;
    if (!next || texts_contain(cursors, next) || cursors->count + 1 == SERVICE_MAX_PAGES)
        return service_nonsense(service, &call, "a last page", error);
    texts_add(cursors, next);
    return 1;
}

int service_list(struct service *service, const struct service_listing *listing,
                 struct error *error)
{
    AUTO_TEXTS cursors = {0};
    int result = 1;
    while (result > 0)
        result = read_page(service, listing, &cursors, error);
    return result;
}

int service_pause(const struct service *service, usec_t *pause, usec_t longest, usec_t deadline)
{
    if (clock_now() >= deadline)
        return -ETIMEDOUT;
    *pause = usec_min(*pause ? *pause * 3 / 2 : 20 * MILLISECOND, longest);
    return rest(service, usec_min(*pause, deadline - clock_now()));
}
