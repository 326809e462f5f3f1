#include "bridge/sandbox/vercel/create.h"

#include <errno.h>

#include "bridge/sandbox/vercel/command.h"
#include "bridge/sandbox/vercel/expiry.h"
#include "bridge/sandbox/vercel/recipe.h"
#include "bridge/sandbox/vercel/remains.h"

#define HOBBY_TTL (2700 * SECOND)
#define CREATE_TIMEOUT (120 * SECOND)
#define CREATE_ATTEMPTS 4

static int64_t get_number(const struct sandbox *sandbox, const char *key)
{
    return sandbox_get(sandbox, key) ? strtoll(sandbox_get(sandbox, key), NULL, 10) : 0;
}

static void set_number(struct sandbox *sandbox, const char *key, int64_t number)
{
    AUTO_FREE char *text = text_format("%lld", (long long)number);
    sandbox_set(sandbox, key, text);
}

/* Sends the recipe, with `sandbox` for a create. No route tells the plan, so a default ttl that is
 * refused gives way to the least plan's maximum. */
static int send_recipe(struct vercel *api, struct service_call *call, struct vercel_recipe *recipe,
                       const struct sandbox *sandbox, struct error *error)
{
    for (;; recipe->ttl = HOBBY_TTL) {
        AUTO_FREE char *body = vercel_recipe_body(recipe, sandbox);
        set_number(api->sandbox, "ttl", recipe->ttl);
        call->body = body;
        int result = service_perform(&api->service, call, error);
        call->body = NULL;
        bool may_be_too_long = call->status == 400 || call->status == 402 || call->status == 422;
        if (!may_be_too_long || api->sandbox->settings->ttl || recipe->ttl == HOBBY_TTL)
            return result;
    }
}

/* Without a recipe, it resumes the store. */
static int send_start(struct vercel *api, struct service_call *call, struct vercel_recipe *recipe,
                      struct error *error)
{
    *call = (struct service_call){
        .method = recipe ? "POST" : "GET", .is_unrepeatable = true, .timeout = CREATE_TIMEOUT};
    if (recipe)
        call->path = vercel_path(api, recipe->runtime ? VERCEL_SANDBOXES : "/v3/sandboxes");
    else
        call->path = vercel_path(api, VERCEL_SANDBOXES "/%?projectId=%&resume=true",
                                 vercel_name(api), sandbox_get(api->sandbox, "project"));
    int result = recipe ? send_recipe(api, call, recipe, api->sandbox, error)
                        : service_perform(&api->service, call, error);
    if (result < 0 || vercel_session_of(call))
        return result;
    call->is_in_doubt = true;
    return service_nonsense(&api->service, call, "a session", error);
}

/* A name has one sandbox, and that has one live session, so asking again cannot make a second. */
static int start(struct vercel *api, struct vercel_recipe *recipe, struct error *error)
{
    struct sandbox *sandbox = api->sandbox;
    int result = cloud_begin_create(&api->service, sandbox, error);
    bool is_in_doubt = false;
    usec_t pause = 200 * MILLISECOND;
    for (int attempt = 1; result == 0; attempt++) {
        AUTO_SERVICE_CALL call = {0};
        AUTO_SERVICE_CALL found = {0};
        int sent = send_start(api, &call, recipe, error);
        if (sent == 0)
            return cloud_settle_create(sandbox, vercel_session_of(&call), error);
        is_in_doubt = is_in_doubt || call.is_in_doubt;
        if (is_in_doubt && vercel_find(api, &found, &(struct error){0}) == 0 &&
            !text_equal(vercel_session_of(&found), sandbox_get(sandbox, "before")))
            return cloud_settle_create(sandbox, vercel_session_of(&found), error);
        if (!is_in_doubt)
            cloud_settle_create(sandbox, NULL, &(struct error){0});
        if (!is_in_doubt || attempt == CREATE_ATTEMPTS || sent == -EACCES)
            return sent;
        service_pause(&api->service, &pause, SECOND, NEVER);
    }
    return result;
}

static int await_running(struct vercel *api, struct error *error)
{
    usec_t deadline = clock_after(CREATE_TIMEOUT);
    for (usec_t pause = 0;;) {
        AUTO_SERVICE_CALL call = {.method = "GET"};
        int result = vercel_ask_session(api, &call, "", NULL, error);
        const struct json *session = json_get(call.json, "session");
        const char *status = json_text(json_get(session, "status"));
        if (result < 0 || text_equal(status, "running"))
            return result;
        if (vercel_is_final(session))
            return error_set(error, EIO, "the sandbox did not start: Vercel says '%s'", status);
        if ((result = service_pause(&api->service, &pause, SECOND, deadline)) < 0)
            return error_set(error, -result, "Vercel has not started the sandbox");
    }
}

static const char *source_of(const struct vercel_recipe *recipe)
{
    return recipe->image ? recipe->image : recipe->runtime;
}

static int make_store(struct vercel *api, struct vercel_recipe *recipe, struct error *error)
{
    struct sandbox *store = api->sandbox;
    sandbox_set(store, "id", NULL);
    sandbox_set(store, "source", source_of(recipe));
    set_number(store, "vcpus", recipe->vcpus);
    set_number(store, "asked_ttl", store->settings->ttl);
    int result = start(api, recipe, error);
    return result < 0 ? result : await_running(api, error);
}

/* A session has the length and the size that its store has when it begins. */
static int json_patch_store(struct vercel *api, struct vercel_recipe *recipe, struct error *error)
{
    struct sandbox *store = api->sandbox;
    if (source_of(recipe) && !text_equal(source_of(recipe), sandbox_get(store, "source")))
        return error_set(error, EEXIST,
                         "those files are in a sandbox with another image or runtime (use another "
                         "--persist key, or remove it: custody stop %s)",
                         text_after(store->name, "custody-"));
    if (get_number(store, "asked_ttl") == store->settings->ttl && sandbox_get(store, "ttl") &&
        (!recipe->vcpus || get_number(store, "vcpus") == recipe->vcpus))
        return 0;
    AUTO_SERVICE_CALL call = {.method = "PATCH",
                              .path = vercel_path(api, VERCEL_SANDBOXES "/%?projectId=%",
                                                  store->name, sandbox_get(store, "project"))};
    int result = send_recipe(api, &call, recipe, NULL, error);
    if (result == 0) {
        set_number(store, "vcpus", recipe->vcpus);
        set_number(store, "asked_ttl", store->settings->ttl);
    }
    return result;
}

static int obtain_store(struct vercel *api, struct vercel_recipe *recipe, struct error *error)
{
    struct sandbox *store = api->sandbox;
    AUTO_SERVICE_CALL found = {0};
    int result = vercel_find(api, &found, error);
    if (result == 0) {
        /* The journal may have lost it, and with that what it was made from. */
        if (!sandbox_get(store, "ttl"))
            sandbox_set(store, "source", source_of(recipe));
        result = json_patch_store(api, recipe, error);
        if (result == 0)
            result = cloud_settle_create(store, vercel_session_of(&found), error);
    } else if (result == -ENOENT && sandbox_get(store, "id") && vercel_is_listed(api, error) != 0) {
        return -EIO;
    } else if (result == -ENOENT && (result = vercel_check_account(api, error)) == 0) {
        if (sandbox_get(store, "id"))
            sandbox_tell(store, "Vercel no longer has the kept files; starting afresh");
        result = make_store(api, recipe, error);
    }
    if (!sandbox_get(store, "id") || vercel_is_final(json_get(found.json, "session")))
        return result;
    struct error ignored;
    AUTO_FREE char *session = text_copy(sandbox_get(store, "id"));
    api->service.interrupt = -1;
    int stopped = vercel_stop_session(api, session, result < 0 ? &ignored : error);
    return result < 0 ? result : stopped;
}

/* The store has just been opened with the environment's token. */
static void take_after_store(struct sandbox *sandbox)
{
    static const char *const keys[] = {"service", "team", "project", "ttl"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        sandbox_set(sandbox, keys[i], sandbox_get(sandbox->files, keys[i]));
    sandbox_set(sandbox, "store", sandbox->files->name);
    sandbox_set(sandbox, "before", sandbox_get(sandbox->files, "id"));
    struct vercel_account account;
    vercel_account_read(&account);
    cloud_adopt_token(sandbox, account.token);
    json_free_at(&account.claims);
}

/* It may come to hold secrets, so it is kept out of a store's snapshots if that can be done. */
static int make_scratch(struct vercel *api, struct error *error)
{
    static const char *const parents[] = {"/dev/shm", "/tmp"};
    static char *scratch;
    for (size_t i = api->sandbox->files ? 0 : 1; i < COUNT_OF(parents); i++) {
        text_replace(&scratch, text_format("%s/%s", parents[i], api->sandbox->name));
        AUTO_FREE char *script = text_format("umask 077; mkdir -p %s", scratch);
        int status = vercel_run_script(api, script, true, error);
        if (status == 0)
            api->sandbox->scratch = scratch;
        if (status <= 0)
            return status;
    }
    return error_set(error, EIO, "cannot make the folder %s in the sandbox", scratch);
}

int vercel_create(struct sandbox *sandbox, struct error *error)
{
    struct vercel_recipe recipe;
    AUTO_VERCEL api = {0};
    if (sandbox->files)
        take_after_store(sandbox);
    int result = vercel_recipe_read(&recipe, sandbox->settings, error);
    if (result < 0 || (result = vercel_open(&api, sandbox, error)) < 0)
        return result;
    if (sandbox->role == SANDBOX_FILES)
        return obtain_store(&api, &recipe, error);
    if ((result = start(&api, sandbox->files ? NULL : &recipe, error)) < 0)
        return result;
    vercel_expiry_begin(sandbox, get_number(sandbox, "ttl"));
    api.service.interrupt = sandbox->interrupt;
    result = await_running(&api, error);
    return result < 0 || sandbox->only_command ? result : make_scratch(&api, error);
}
