#include "bridge/sandbox/vercel/vercel.h"

#include "bridge/sandbox/vercel/command.h"
#include "bridge/sandbox/vercel/create.h"
#include "bridge/sandbox/vercel/exec.h"
#include "bridge/sandbox/vercel/expiry.h"
#include "bridge/sandbox/vercel/recipe.h"
#include "bridge/sandbox/vercel/release.h"

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    struct sandbox probe = {.settings = settings, .interrupt = -1};
    struct vercel_recipe recipe;
    AUTO_VERCEL api = {0};
    AUTO_SERVICE_CALL call = {.method = "GET"};
    int result = vercel_recipe_read(&recipe, settings, error);
    if (result == 0 && (result = vercel_open(&api, &probe, error)) == 0) {
        call.path = vercel_path(&api, VERCEL_SANDBOXES "?project=%&limit=1", api.account.project);
        result = service_perform(&api.service, &call, error);
    }
    if (result == 0 && !json_is(json_get(call.json, "sandboxes"), JSON_ARRAY))
        result = service_nonsense(&api.service, &call, "a list", error);
    if (result == 0)
        buf_format(found, "%s accepts the token for project %s of team %s", api.service.url,
                   api.account.project, api.account.team);
    texts_free(&probe.handle);
    return result;
}

struct finder {
    struct vercel *api;
    struct sandboxes *found;
    struct texts names;
};

static void take_tagged(void *context, const struct json *item)
{
    struct finder *finder = context;
    const struct sandbox *probe = finder->api->sandbox;
    const struct json *tags = json_get(item, "tags");
    const char *name = json_text(json_get(item, "name"));
    const char *session = json_text(json_get(item, "currentSessionId"));
    if (!name || !session || !text_equal(name, json_text(json_get(tags, CLOUD_NAME_TAG))) ||
        texts_contain(&finder->names, name))
        return;
    texts_add(&finder->names, name);
    struct sandbox *sandbox = sandboxes_add(
        finder->found, probe, name, sandbox_role_named(json_text(json_get(tags, CLOUD_ROLE_TAG))));
    if (!sandbox)
        return;
    for (size_t i = 0; i < probe->handle.count; i++)
        texts_add(&sandbox->handle, probe->handle.items[i]);
    cloud_adopt_token(sandbox, finder->api->account.token);
    sandbox_set(sandbox, "id", session);
}

static int list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    AUTO_VERCEL api = {0};
    int result = vercel_open(&api, probe, error);
    if (result < 0)
        return result;
    struct finder finder = {.api = &api, .found = found};
    const char *path = vercel_path(&api, VERCEL_BY_PREFIX, api.account.project, "custody-");
    result = vercel_list(&api, path, "sandboxes", take_tagged, &finder, error);
    texts_free(&finder.names);
    return result;
}

const struct sandbox_backend vercel_backend = {
    .name = "vercel",
    .alias = "vercel_sandbox",
    .options = "image runtime cpus memory disk ttl persist",
    .speaks_http = true,
    .lends_files = true,
    .secret_variables = "VERCEL_OIDC_TOKEN VERCEL_TOKEN",
    .check = check,
    .create = vercel_create,
    .exec = vercel_exec,
    .cancel = vercel_cancel,
    .destroy = vercel_destroy,
    .look = vercel_look,
    .renew = vercel_renew,
    .list = list,
};
