/* The gateway has no route that finds a sandbox, so the handle has all that is known of one. */
#include "bridge/sandbox/modal/managed.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/modal/gateway.h"
#include "bridge/sandbox/modal/login.h"
#include "bridge/sandbox/modal/managed_exec.h"
#include "bridge/sandbox/modal/modal.h"
#include "helper/base/json_writer.h"
#include "helper/base/random.h"

#define DEFAULT_IMAGE "nikolaik/python-nodejs:python3.11-nodejs20"
#define DEFAULT_MEMORY_MIB 5120
#define SHORTEST_IDLE_MS 300000
#define CREATE_TIMEOUT (180 * SECOND)
#define CREATE_ATTEMPT_TIMEOUT (60 * SECOND)
#define TERMINATE_TIMEOUT (15 * SECOND)
#define SNAPSHOT_TIMEOUT (45 * SECOND)

static void find_secrets(struct texts *values)
{
    AUTO_LOGIN login = login_read();
    const char *tokens[] = {login.token, login.refresh_token};
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        if (tokens[i] && strlen(tokens[i]) >= SECRET_MIN_BYTES)
            texts_add(values, tokens[i]);
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    if (gateway_check_login(settings, error) < 0)
        return -EACCES;
    AUTO_SERVICE service = SERVICE_CLOSED;
    struct sandbox probe = {.backend_name = name, .interrupt = -1};
    int result = gateway_connect(&service, &probe, error);
    texts_free(&probe.handle);
    if (result == 0)
        buf_format(found, "managed, through %s, with a token that only a create can try",
                   service.url);
    return result;
}

static int64_t mebibytes(int64_t bytes)
{
    return ((bytes - 1) >> 20) + 1;
}

/* No route puts the end off, so being idle must not bring it any nearer. */
static char *describe_wish(const struct sandbox *sandbox)
{
    const struct sandbox_settings *settings = sandbox->settings;
    AUTO_FREE char *cpus = text_format("%g", settings->cpus ? strtod(settings->cpus, NULL) : 1);
    int64_t life = gateway_life(sandbox);
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "image", settings->image ? settings->image : DEFAULT_IMAGE);
    json_put_text(&writer, "cwd", GATEWAY_HOME);
    json_put_raw(&writer, "cpu", cpus);
    json_put_integer(&writer, "memoryMiB",
                     settings->memory ? mebibytes(settings->memory) : DEFAULT_MEMORY_MIB);
    if (settings->disk)
        json_put_integer(&writer, "diskMiB", mebibytes(settings->disk));
    json_put_integer(&writer, "timeoutMs", life);
    json_put_integer(&writer, "idleTimeoutMs", life > SHORTEST_IDLE_MS ? life : SHORTEST_IDLE_MS);
    json_put_bool(&writer, "persistentFilesystem", sandbox->files != NULL);
    json_put_text(&writer, "logicalKey",
                  sandbox->files ? sandbox_get(sandbox->files, "logical") : sandbox->name);
    json_end_object(&writer);
    return buf_take(&body);
}

/* Sends the create in the handle. A refusal is final only if no earlier one can have been heard. */
static int ask_for(struct service *service, struct sandbox *sandbox, bool is_first,
                   struct error *error)
{
    AUTO_FREE char *header =
        text_format("x-idempotency-key: %s", sandbox_get(sandbox, "idempotency"));
    AUTO_FREE char *body = text_copy(sandbox_get(sandbox, "wish"));
    AUTO_SERVICE_CALL call = {.method = "POST",
                              .path = "/v1/sandboxes",
                              .body = body,
                              .header = header,
                              .timeout = is_first ? CREATE_TIMEOUT : SERVICE_TIMEOUT,
                              .each_timeout = CREATE_ATTEMPT_TIMEOUT};
    int result = gateway_perform(service, sandbox, &call, error);
    const char *id = json_text(json_get(call.json, "id"));
    if (result < 0 && is_first && !call.is_in_doubt)
        cloud_settle_create(sandbox, NULL, &(struct error){0});
    if (result < 0)
        return result;
    if (!id || !*id)
        return service_nonsense(service, &call, "an id", error);
    sandbox_set(sandbox, "wish", NULL);
    return cloud_settle_create(sandbox, id, error);
}

/* The key is new each time, so that files which were given up never come back. */
static int name_store(struct sandbox *store, struct error *error)
{
    if (sandbox_get(store, "logical"))
        return 0;
    AUTO_FREE char *salt = random_hex(4);
    AUTO_FREE char *key = text_format("%s-%s", store->name, salt);
    sandbox_set(store, "logical", key);
    return store->record(store, error);
}

static int check_store(const struct sandbox *store, const char *url, struct error *error)
{
    if (text_equal(sandbox_get(store, "mode"), modal_mode_names[MODAL_MANAGED]) &&
        text_equal(sandbox_get(store, "service"), url))
        return 0;
    return error_set(error, EXDEV,
                     "the files of that --persist key are kept in another mode or at another "
                     "gateway (use another key)");
}

static int create(struct sandbox *sandbox, struct error *error)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    AUTO_FREE char *origin = gateway_origin(error);
    if (!origin || (sandbox->handle.count > 0 && check_store(sandbox, origin, error) < 0))
        return -EINVAL;
    if (gateway_check_login(sandbox->settings, error) < 0)
        return -EACCES;
    int result = gateway_connect(&service, sandbox, error);
    if (result < 0)
        return result;
    sandbox_set(sandbox, "mode", modal_mode_names[MODAL_MANAGED]);
    if (sandbox->role == SANDBOX_FILES)
        return name_store(sandbox, error);

    AUTO_FREE char *wish = describe_wish(sandbox);
    AUTO_FREE char *key = gateway_uuid(sandbox, "create");
    sandbox_set(sandbox, "wish", wish);
    sandbox_set(sandbox, "idempotency", key);
    sandbox_set(sandbox, "snapshot", sandbox->files ? "yes" : NULL);
    sandbox->scratch = "/tmp";
    result = managed_exec_prepare(sandbox, error);
    if (result == 0)
        result = cloud_begin_create(&service, sandbox, error);
    return result < 0 ? result : ask_for(&service, sandbox, true, error);
}

static int terminate(struct service *service, struct sandbox *sandbox, struct error *error)
{
    bool keeps_files = sandbox_get(sandbox, "snapshot") != NULL;
    AUTO_FREE char *path = gateway_path(sandbox, "terminate");
    AUTO_FREE char *body =
        text_format("{\"snapshotBeforeTerminate\":%s}", keeps_files ? "true" : "false");
    AUTO_SERVICE_CALL call = {.method = "POST",
                              .path = path,
                              .body = body,
                              .timeout = keeps_files ? SNAPSHOT_TIMEOUT : TERMINATE_TIMEOUT};
    int result = gateway_perform(service, sandbox, &call, error);
    bool is_unheard_of = call.status == 404 || call.status == 410;
    if (is_unheard_of && !gateway_is_same_account(service, sandbox))
        return error_set(error, EXDEV,
                         "the tool gateway does not know it, but this is not the token that made "
                         "it (set that one; or, once its --ttl is over, use custody forget)");
    if (result < 0 && !is_unheard_of)
        return result;
    if (result == 0 &&
        (json_text(json_get(call.json, "error")) || json_is(json_get(call.json, "ok"), JSON_FALSE)))
        return service_nonsense(service, &call, "a confirmation", error);
    sandbox_set(sandbox, "ended",
                is_unheard_of ? "the tool gateway no longer knows it"
                              : "the tool gateway confirmed the terminate");
    return sandbox->record(sandbox, error);
}

static bool may_exist(const struct sandbox *sandbox)
{
    return !sandbox_get(sandbox, "ended") &&
           (sandbox_get(sandbox, "id") || sandbox_get(sandbox, "creating"));
}

/* Another account's create with the same key would be another sandbox. */
static int find_and_terminate(struct sandbox *sandbox, struct error *error)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    int result = gateway_connect(&service, sandbox, error);
    service.interrupt = -1;
    if (result == 0 && sandbox_get(sandbox, "creating"))
        result = gateway_is_same_account(&service, sandbox)
                     ? ask_for(&service, sandbox, false, error)
                     : error_set(error, EXDEV,
                                 "a create was never answered, and only the token that sent it can "
                                 "ask again (set that one; or, once its --ttl is over, use custody "
                                 "forget)");
    return result < 0 ? result : terminate(&service, sandbox, error);
}

/* A "doubt" is never written down: it is for the look that follows, and a later one tries anew. */
static int destroy(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->role == SANDBOX_FILES)
        return error_set(error, ENOTSUP,
                         "the tool gateway has no route that deletes a snapshot, so the files stay "
                         "there under the key %s (to give them up: custody forget %s)",
                         sandbox_get(sandbox, "logical"), text_after(sandbox->name, "custody-"));
    sandbox_set(sandbox, "doubt", NULL);
    int result = may_exist(sandbox) ? find_and_terminate(sandbox, error) : 0;
    if (result < 0)
        sandbox_set(sandbox, "doubt", error->text);
    return result;
}

static enum sandbox_presence look(struct sandbox *sandbox, struct error *why)
{
    const char *ended = sandbox_get(sandbox, "ended");
    const char *doubt = sandbox_get(sandbox, "doubt");
    if (sandbox->role != SANDBOX_FILES && !ended && !may_exist(sandbox))
        return SANDBOX_GONE;
    error_set(why, EBUSY, "%s", ended ? ended : doubt ? doubt : "nothing has ended it");
    return ended ? SANDBOX_SAID_GONE : doubt ? SANDBOX_UNKNOWN : SANDBOX_THERE;
}

static char *remedy(const struct sandbox *sandbox)
{
    return sandbox->role == SANDBOX_FILES
               ? text_format("custody forget %s", text_after(sandbox->name, "custody-"))
               : NULL;
}

const struct sandbox_backend managed_backend = {
    .name = "modal",
    .options = "mode image cpus memory disk ttl persist",
    .speaks_http = true,
    .lends_files = true,
    .secret_variables = GATEWAY_TOKEN_VARIABLE,
    .find_secrets = find_secrets,
    .check = check,
    .create = create,
    .exec = managed_exec,
    .cancel = managed_cancel,
    .destroy = destroy,
    .look = look,
    .remedy = remedy,
};
