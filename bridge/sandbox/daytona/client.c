#include "bridge/sandbox/daytona/client.h"

#include <errno.h>

#include "bridge/http/trust.h"
#include "helper/base/quote.h"

#define ADVICE "set DAYTONA_API_KEY, or DAYTONA_JWT_TOKEN and DAYTONA_ORGANIZATION_ID"
#define KEY_ADVICE                                                                                 \
    "check DAYTONA_API_KEY: custody uses the v1 API, which does not know keys that exist "         \
    "only in v2, such as a service account's or another project's; use one that a member made in " \
    "the default project"

static bool uses_key(void)
{
    return cloud_variable("DAYTONA_API_KEY");
}

static const char *token(void)
{
    return cloud_variable(uses_key() ? "DAYTONA_API_KEY" : "DAYTONA_JWT_TOKEN");
}

int daytona_connect(struct service *service, struct sandbox *sandbox, struct error *error)
{
    const char *url = cloud_variable("DAYTONA_API_URL");
    url = url ? url : cloud_variable("DAYTONA_SERVER_URL");
    struct cloud_account account = {"Daytona", ADVICE, url ? url : "https://app.daytona.io/api",
                                    token()};
    int result = cloud_connect(service, sandbox, &account, error);
    service->vendor = "daytona"; /* a region's toolbox is beside the API's host, not below it */
    if (uses_key())
        service->advice = KEY_ADVICE;
    if (result < 0 || uses_key())
        return result;
    const char *organization = sandbox_get(sandbox, "organization");
    organization = organization ? organization : cloud_variable("DAYTONA_ORGANIZATION_ID");
    if (!organization)
        return error_set(error, EINVAL, "DAYTONA_JWT_TOKEN needs DAYTONA_ORGANIZATION_ID");
    result = service_add_header(service, "X-Daytona-Organization-ID", organization, error);
    if (cloud_has_same_token(sandbox, token()))
        sandbox_set(sandbox, "organization", organization);
    return result;
}

/* A JWT is sent with the sandbox's organization, and is refused unless it belongs to that. A key
 * has an organization of its own, which shows in its description or in any of its sandboxes. */
bool daytona_is_same_account(struct service *service, const struct sandbox *sandbox)
{
    static const char *const witnesses[] = {"/api-keys/current", "/sandbox?limit=1"};
    if (cloud_has_same_token(sandbox, token()) ||
        (!uses_key() && sandbox_get(sandbox, "organization")))
        return true;
    for (size_t i = 0; i < COUNT_OF(witnesses); i++) {
        struct error ignored;
        AUTO_SERVICE_CALL call = {
            .method = "GET", .path = witnesses[i], .timeout = DAYTONA_TIMEOUT};
        if (service_perform(service, &call, &ignored) < 0)
            continue;
        const struct json *item = json_first(json_get(call.json, "items"));
        const char *organization = json_text(json_get(item ? item : call.json, "organizationId"));
        if (organization)
            return text_equal(organization, sandbox_get(sandbox, "organization"));
    }
    return false;
}

void daytona_note(struct sandbox *sandbox, const struct json *description)
{
    const char *organization = json_text(json_get(description, "organizationId"));
    const char *toolbox = json_text(json_get(description, "toolboxProxyUrl"));
    if (organization)
        sandbox_set(sandbox, "organization", organization);
    if (toolbox && *toolbox)
        sandbox_set(sandbox, "toolbox", toolbox);
    cloud_adopt_token(sandbox, token());
}

static char *path_below(const char *root, const struct sandbox *sandbox, const char *rest)
{
    const char *id = sandbox_get(sandbox, "id");
    struct buf path = {0};
    buf_format(&path, "%s/", root);
    quote_url(&path, id ? id : sandbox->name);
    buf_add_text(&path, rest);
    return buf_take(&path);
}

char *daytona_path(const struct sandbox *sandbox, const char *rest)
{
    return path_below("/sandbox", sandbox, rest);
}

int daytona_order(struct service *service, const struct sandbox *sandbox, const char *method,
                  const char *rest, int *status, struct error *error)
{
    AUTO_FREE char *path = daytona_path(sandbox, rest);
    AUTO_SERVICE_CALL call = {.method = method, .path = path, .timeout = DAYTONA_TIMEOUT};
    int result = service_perform(service, &call, error);
    if (status)
        *status = call.status;
    return result;
}

int daytona_toolbox(struct service *service, const struct sandbox *sandbox,
                    struct service_call *call, struct error *error)
{
    if (!sandbox_get(sandbox, "toolbox"))
        return error_set(error, EPROTO, "Daytona did not say where the sandbox's toolbox is");
    AUTO_FREE char *proxy = trust_tidy(sandbox_get(sandbox, "toolbox"));
    AUTO_FREE char *base = path_below(proxy, sandbox, "");
    call->base = base;
    int result = service_perform(service, call, error);
    call->base = NULL;
    return result;
}
