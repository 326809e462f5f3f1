#include "bridge/sandbox/vercel/api.h"

#include <errno.h>
#include <string.h>

#include "helper/base/quote.h"

int vercel_open(struct vercel *api, struct sandbox *sandbox, struct error *error)
{
    *api = (struct vercel){.service = SERVICE_CLOSED, .sandbox = sandbox};
    vercel_account_read(&api->account);
    bool is_new = !sandbox_get(sandbox, "team");
    if (is_new && vercel_account_check(&api->account, error) < 0)
        return -EACCES;
    const char *url = cloud_variable("VERCEL_API_URL");
    struct cloud_account account = {"Vercel", VERCEL_ADVICE, url ? url : "https://vercel.com/api",
                                    api->account.token};
    int result = cloud_connect(&api->service, sandbox, &account, error);
    if (result == 0 && is_new) {
        sandbox_set(sandbox, "team", api->account.team);
        sandbox_set(sandbox, "project", api->account.project);
    }
    return result;
}

void vercel_close(struct vercel *api)
{
    if (api->sandbox)
        service_close(&api->service);
    json_free_at(&api->account.claims);
    free(api->path);
}

const char *vercel_path(struct vercel *api, const char *pattern, ...)
{
    struct buf path = {0};
    va_list arguments;
    va_start(arguments, pattern);
    for (const char *at = pattern; *at; at++) {
        const char *word = *at == '%' ? va_arg(arguments, const char *) : NULL;
        if (word)
            quote_url(&path, word);
        else if (*at != '%')
            buf_add_byte(&path, *at);
    }
    va_end(arguments);
    buf_add_text(&path, strchr(pattern, '?') ? "&teamId=" : "?teamId=");
    quote_url(&path, sandbox_get(api->sandbox, "team"));
    text_replace(&api->path, buf_take(&path));
    return api->path;
}

const char *vercel_name(const struct vercel *api)
{
    const char *store = sandbox_get(api->sandbox, "store");
    return store ? store : api->sandbox->name;
}

int vercel_ask_session(struct vercel *api, struct service_call *call, const char *route,
                       const char *id, struct error *error)
{
    AUTO_FREE char *pattern = text_format(VERCEL_SESSIONS "/%%%s", route);
    call->path = vercel_path(api, pattern, sandbox_get(api->sandbox, "id"), id);
    return service_perform(&api->service, call, error);
}

bool vercel_is_missing(const struct service_call *call)
{
    return (call->status == 404 || call->status == 410) &&
           json_text(json_get(json_get(call->json, "error"), "code"));
}

const char *vercel_session_of(const struct service_call *call)
{
    const char *id = json_text(json_get(json_get(call->json, "session"), "id"));
    return id ? id : json_text(json_get(json_get(call->json, "sandbox"), "currentSessionId"));
}

int vercel_find(struct vercel *api, struct service_call *call, struct error *error)
{
    call->method = "GET";
    call->each_timeout = SERVICE_TIMEOUT / 2;
    call->path = vercel_path(api, VERCEL_SANDBOXES "/%?projectId=%&resume=false", vercel_name(api),
                             sandbox_get(api->sandbox, "project"));
    if (service_perform(&api->service, call, error) < 0)
        return call->status == 404 && vercel_is_missing(call) ? -ENOENT : -EIO;
    const char *session = vercel_session_of(call);
    if (!session)
        return service_nonsense(&api->service, call, "a session", error);
    const struct json *tags = json_get(json_get(call->json, "sandbox"), "tags");
    if (!text_equal(json_text(json_get(tags, CLOUD_NAME_TAG)), vercel_name(api)) &&
        !text_equal(session, sandbox_get(api->sandbox, "id")))
        return error_set(error, EEXIST,
                         "the sandbox %s at Vercel lacks custody's tag, so it is left alone",
                         vercel_name(api));
    cloud_adopt_token(api->sandbox, api->account.token);
    return 0;
}

bool vercel_is_final(const struct json *session)
{
    const char *status = json_text(json_get(session, "status"));
    return text_equal(status, "stopped") || text_equal(status, "failed") ||
           text_equal(status, "aborted");
}

int vercel_check_account(const struct vercel *api, struct error *error)
{
    const char *project = sandbox_get(api->sandbox, "project");
    if (cloud_has_same_token(api->sandbox, api->account.token) ||
        vercel_account_is_for(&api->account, sandbox_get(api->sandbox, "team"), project))
        return 0;
    return error_set(
        error, EXDEV,
        "Vercel does not show the sandbox to this token, which may be another "
        "account's (set the one that it was made with, or an OIDC token of project %s)",
        project);
}

static const struct json *next_page(const struct json *reply)
{
    return json_get(json_get(reply, "pagination"), "next");
}

int vercel_list(struct vercel *api, const char *path, const char *items,
                void (*each)(void *context, const struct json *item), void *context,
                struct error *error)
{
    struct service_listing listing = {path, items, next_page, each, context};
    return service_list(&api->service, &listing, error);
}

struct search {
    const char *name;
    bool is_found;
};

static void consider(void *context, const struct json *item)
{
    struct search *search = context;
    if (text_equal(json_text(json_get(item, "name")), search->name) &&
        text_equal(json_text(json_get(json_get(item, "tags"), CLOUD_NAME_TAG)), search->name))
        search->is_found = true;
}

int vercel_is_listed(struct vercel *api, struct error *error)
{
    struct search search = {.name = vercel_name(api)};
    const char *path =
        vercel_path(api, VERCEL_BY_PREFIX, sandbox_get(api->sandbox, "project"), search.name);
    usec_t pause = 0;
    int result = 0;
    for (int i = 0; i < CLOUD_LISTS_THAT_MUST_AGREE && result == 0 && !search.is_found; i++) {
        if (i > 0)
            service_pause(&api->service, &pause, SECOND, NEVER);
        result = vercel_list(api, path, "sandboxes", consider, &search, error);
    }
    if (search.is_found)
        error_set(error, EBUSY, "Vercel does not find %s by its name, but lists it", search.name);
    return search.is_found ? 1 : result;
}
