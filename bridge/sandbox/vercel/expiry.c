#include "bridge/sandbox/vercel/expiry.h"

#include "bridge/sandbox/vercel/api.h"

#define LONGEST_INTERVAL (300 * SECOND)

struct expiry {
    usec_t began;
    usec_t ttl;
    usec_t added;
};

void vercel_expiry_begin(struct sandbox *sandbox, usec_t ttl)
{
    static struct expiry expiry;
    expiry = (struct expiry){.began = clock_now(), .ttl = ttl};
    sandbox->state = &expiry;
}

/* An extension in doubt counts as made, unless the service says otherwise. */
static void ask_what_was_added(struct vercel *api, struct expiry *expiry, usec_t timeout)
{
    AUTO_SERVICE_CALL call = {.method = "GET", .timeout = timeout};
    int64_t length = 0;
    if (vercel_ask_session(api, &call, "", NULL, &(struct error){0}) == 0 &&
        json_integer(json_get(json_get(call.json, "session"), "timeout"), &length) &&
        length >= expiry->ttl / MILLISECOND && length < (expiry->ttl + expiry->added) / MILLISECOND)
        expiry->added = length * MILLISECOND - expiry->ttl;
}

usec_t vercel_renew(struct sandbox *sandbox)
{
    struct expiry *expiry = sandbox->state;
    usec_t interval = usec_min(expiry->ttl / 4, LONGEST_INTERVAL);
    usec_t passed = clock_now() - expiry->began - expiry->added;
    if (passed < interval)
        return interval - passed;
    usec_t seconds = passed < SECOND ? 1 : passed / SECOND;
    AUTO_FREE char *body = text_format("{\"duration\":%lld}", (long long)seconds * 1000);
    usec_t timeout = usec_min(interval + SECOND, SERVICE_TIMEOUT);
    AUTO_SERVICE_CALL call = {
        .method = "POST", .body = body, .is_unrepeatable = true, .timeout = timeout};
    AUTO_VERCEL api = {0};
    struct error ignored;
    if (vercel_open(&api, sandbox, &ignored) < 0)
        return NEVER;
    int result = vercel_ask_session(&api, &call, "/extend-timeout", NULL, &ignored);
    if (result == 0 || call.is_in_doubt)
        expiry->added += seconds * SECOND;
    if (result < 0 && call.is_in_doubt)
        ask_what_was_added(&api, expiry, timeout);
    return call.status == 410 ? NEVER : result == 0 ? 0 : interval / 4;
}
