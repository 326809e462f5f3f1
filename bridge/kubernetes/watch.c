#include "bridge/kubernetes/watch.h"

#include <errno.h>
#include <string.h>

#include "helper/base/lines.h"
#include "helper/base/quote.h"

#define PAGE_SIZE 200
#define EVENT_LIMIT (4 << 20)

/* The server ends each watch after this long, so one that goes on has lost its connection. */
#define WATCH_SECONDS 300
#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (3 * SECOND)

struct watcher {
    struct kube *kube;
    const struct kube_watch *watch;
    char *version;     /* NULL while a listing is due */
    int verdict;       /* from `each` */
    bool is_refused;   /* trying again would not help */
    bool is_reachable; /* as of the last request */
    bool is_broken;    /* the rest of this reply is of no use */
    size_t events;
    struct lines lines;
};

static const char *metadata(const struct json *object, const char *key)
{
    const char *text = json_text(json_get(json_get(object, "metadata"), key));
    return text && *text ? text : NULL;
}

/* The pool is put aside, so that `each` can make requests while libcurl is calling back. */
static void deliver(struct watcher *watcher, enum kube_event event, const struct json *object)
{
    struct http_pool *pool = &watcher->kube->service.pool;
    struct http_pool busy = *pool;
    *pool = (struct http_pool){0};
    watcher->verdict = watcher->watch->each(watcher->watch->context, event, object);
    http_pool_close(pool);
    *pool = busy;
    watcher->events++;
}

static int request(struct watcher *watcher, struct service_call *call, usec_t longest,
                   struct error *error)
{
    usec_t left = watcher->watch->deadline - clock_now();
    if (call->receive || left < KUBE_BUSY_TIMEOUT + SERVICE_TIMEOUT)
        call->timeout = usec_min(longest, left > MILLISECOND ? left : MILLISECOND);
    int result = kube_perform(watcher->kube, call, error);
    watcher->is_reachable = result == 0 || result == -ECANCELED || result == -ESTALE ||
                            (call->receive && result == -ETIMEDOUT && call->is_in_doubt);
    bool is_clients_fault = call->status / 100 == 4 && call->status != 408 && call->status != 429;
    watcher->is_refused = result == -EINTR || result == -EAGAIN || result == -EACCES ||
                          result == -EINVAL || (is_clients_fault && result != -ESTALE);
    return result;
}

static void begin_query(struct buf *path, const char *collection)
{
    buf_format(path, "%s%c", collection, strchr(collection, '?') ? '&' : '?');
}

static int list_page(struct watcher *watcher, char **cursor, struct error *error)
{
    AUTO_BUF path = {0};
    begin_query(&path, watcher->watch->path);
    buf_format(&path, "limit=%d%s", PAGE_SIZE, *cursor ? "&continue=" : "");
    quote_url(&path, *cursor ? *cursor : "");
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path.data};
    int result = request(watcher, &call, SERVICE_TIMEOUT, error);
    if (result < 0)
        return result;
    const struct json *items = json_get(call.json, "items");
    const char *version = metadata(call.json, "resourceVersion");
    watcher->is_refused = !items || !version;
    if (watcher->is_refused)
        return service_nonsense(&watcher->kube->service, &call, "a list", error);
    for (const struct json *item = json_first(items); item && !watcher->verdict; item = item->next)
        deliver(watcher, KUBE_PRESENT, item);
    text_replace(cursor, text_copy(metadata(call.json, "continue")));
    if (!*cursor)
        text_replace(&watcher->version, text_copy(version));
    return 0;
}

static int list(struct watcher *watcher, struct error *error)
{
    AUTO_FREE char *cursor = NULL;
    for (int page = 0; page < SERVICE_MAX_PAGES; page++) {
        int result = list_page(watcher, &cursor, error);
        if (result < 0 || watcher->verdict || !cursor)
            return result;
    }
    return error_set(error, EFBIG, "Kubernetes lists more than %d pages", SERVICE_MAX_PAGES);
}

static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct watcher *watcher = context;
    if (watcher->verdict || watcher->is_broken || length == 0)
        return;
    AUTO_JSON *event = NULL;
    if (status == LINE_OK)
        json_parse(bytes, length, &event, NULL);
    const char *type = json_text(json_get(event, "type"));
    const struct json *object = json_get(event, "object");
    bool is_error = !type || text_equal(type, "ERROR");
    text_replace(&watcher->version,
                 text_copy(is_error ? NULL : metadata(object, "resourceVersion")));
    watcher->is_broken = !watcher->version;
    if (!watcher->is_broken && !text_equal(type, "BOOKMARK"))
        deliver(watcher, text_equal(type, "DELETED") ? KUBE_DELETED : KUBE_PRESENT, object);
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct watcher *watcher = context;
    lines_feed(&watcher->lines, bytes, length);
    return !watcher->verdict && !watcher->is_broken;
}

static int follow(struct watcher *watcher, struct error *error)
{
    AUTO_BUF path = {0};
    begin_query(&path, watcher->watch->path);
    buf_format(&path, "watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=",
               WATCH_SECONDS);
    quote_url(&path, watcher->version);
    AUTO_SERVICE_CALL call = {
        .method = "GET", .path = path.data, .receive = on_bytes, .context = watcher};
    watcher->lines = (struct lines){.limit = EVENT_LIMIT, .handler = on_line, .context = watcher};
    watcher->is_broken = false;
    int result = request(watcher, &call, WATCH_SECONDS * SECOND + SERVICE_TIMEOUT, error);
    lines_free(&watcher->lines);
    if (result == -ESTALE)
        text_replace(&watcher->version, NULL);
    return result;
}

static int catch_up_and_follow(struct watcher *watcher, struct error *error)
{
    watcher->events = 0;
    if (!watcher->version) {
        int result = list(watcher, error);
        if (result == 0 && watcher->events == 0)
            deliver(watcher, KUBE_ABSENT, NULL);
        if (result < 0 || watcher->verdict || clock_now() >= watcher->watch->deadline)
            return result;
    }
    return follow(watcher, error);
}

static int keep_watching(struct watcher *watcher, struct error *error)
{
    struct error problem = {0};
    usec_t pause = FIRST_PAUSE;
    for (;;) {
        usec_t start = clock_now();
        int result = catch_up_and_follow(watcher, &problem);
        if (watcher->verdict)
            return watcher->verdict;
        if (watcher->is_refused)
            return error_set(error, -result, "%s", problem.text);
        if (watcher->is_reachable && clock_now() - start > LONGEST_PAUSE)
            pause = FIRST_PAUSE;
        usec_t deadline = watcher->watch->deadline;
        if (service_pause(&watcher->kube->service, &pause, LONGEST_PAUSE, deadline) == -EINTR)
            return error_set(error, EINTR, "the run is ending");
        if (clock_now() >= deadline)
            return watcher->is_reachable
                       ? error_set(error, ETIMEDOUT, "Kubernetes did not report it in time")
                       : error_set(error, EHOSTUNREACH, "%s", problem.text);
    }
}

int kube_watch(struct kube *kube, const struct kube_watch *watch, struct error *error)
{
    struct watcher watcher = {.kube = kube, .watch = watch, .version = text_copy(watch->version)};
    int result = keep_watching(&watcher, error);
    free(watcher.version);
    return result;
}

int kube_list(struct kube *kube, const struct kube_watch *listing, struct error *error)
{
    struct kube_watch unhurried = *listing;
    unhurried.deadline = NEVER;
    struct watcher watcher = {.kube = kube, .watch = &unhurried};
    int result = list(&watcher, error);
    free(watcher.version);
    return result < 0 ? result : watcher.verdict;
}
