#include "bridge/sandbox/daytona/daytona.h"

#include <errno.h>

#include "bridge/sandbox/daytona/create.h"
#include "bridge/sandbox/daytona/exec.h"
#include "bridge/sandbox/daytona/find.h"

#define END_TIMEOUT (15 * SECOND)
#define LONGEST_SILENCE (20 * SECOND)

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    struct sandbox probe = {.backend_name = name, .interrupt = -1};
    AUTO_SERVICE service = SERVICE_CLOSED;
    AUTO_SERVICE_CALL call = {.method = "GET", .path = "/sandbox?limit=1"};
    int result = daytona_check_settings(settings, error);
    if (result == 0)
        result = daytona_connect(&service, &probe, error);
    texts_free(&probe.handle);
    if (result == 0)
        result = service_perform(&service, &call, error);
    if (result == 0 && !json_is(json_get(call.json, "items"), JSON_ARRAY))
        result = service_nonsense(&service, &call, "a list", error);
    if (result == 0)
        buf_format(found, "%s accepts the credentials", service.url);
    return result;
}

static bool was_asked_for(const struct sandbox *sandbox)
{
    return sandbox_get(sandbox, "id") || sandbox_get(sandbox, "creating");
}

/* A run that borrowed a store has only its processes to end. */
static enum sandbox_presence look_with(struct service *service, struct sandbox *sandbox,
                                       struct daytona_sighting *seen, struct error *why)
{
    enum sandbox_presence presence = daytona_find(service, sandbox, seen, why);
    if (presence != SANDBOX_THERE)
        return presence;
    bool is_stopped = daytona_is(seen, "stopped") || daytona_is(seen, "archiving") ||
                      daytona_is(seen, "archived") || daytona_is(seen, "build_failed");
    bool is_over = sandbox_get(sandbox, "store") && is_stopped && !seen->is_wanted_up;
    error_set(why, EBUSY, "Daytona says that it is %s%s%s", seen->state, *seen->reason ? ": " : "",
              seen->reason);
    return is_over ? SANDBOX_GONE : SANDBOX_THERE;
}

static enum sandbox_presence look(struct sandbox *sandbox, struct error *why)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    struct daytona_sighting seen = {0};
    if (!was_asked_for(sandbox))
        return SANDBOX_GONE;
    if (daytona_connect(&service, sandbox, why) < 0)
        return SANDBOX_UNKNOWN;
    return look_with(&service, sandbox, &seen, why);
}

/* Returns 1 if the service took the order, and 0 if the sandbox is in no state for it just now. */
static int order_end(struct service *service, struct sandbox *sandbox, struct error *error)
{
    int status = 0;
    int result = sandbox_get(sandbox, "store")
                     ? daytona_order(service, sandbox, "POST", "/stop", &status, error)
                     : daytona_order(service, sandbox, "DELETE", "", &status, error);
    return result == 0 ? 1 : status == 400 || status == 404 || status == 409 ? 0 : result;
}

static int destroy(struct sandbox *sandbox, struct error *error)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    struct daytona_sighting seen = {0};
    if (!was_asked_for(sandbox))
        return 0;
    if (daytona_connect(&service, sandbox, error) < 0)
        return -EIO;
    service.interrupt = -1;
    usec_t deadline = clock_after(END_TIMEOUT);
    usec_t pause = 0;
    int taken = 0;
    do {
        bool was_known = sandbox_get(sandbox, "id");
        if (!taken && was_known)
            taken = order_end(&service, sandbox, error);
        if (taken < 0)
            return taken;
        struct error why;
        enum sandbox_presence presence = look_with(&service, sandbox, &seen, &why);
        if (presence == SANDBOX_GONE)
            return 0;
        bool is_permanent = presence == SANDBOX_UNKNOWN || seen.is_past_deleting;
        if (taken || is_permanent || !was_known)
            *error = why;
        if (is_permanent)
            break;
    } while (service_pause(&service, &pause, SECOND / 2, deadline) == 0);
    return -EBUSY;
}

/* Any request to the toolbox restarts the idle timer. A running process does not. */
static usec_t renew(struct sandbox *sandbox)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    AUTO_SERVICE_CALL call = {
        .method = "GET", .path = "/process/session", .timeout = DAYTONA_TIMEOUT};
    struct error ignored;
    if (daytona_connect(&service, sandbox, &ignored) == 0)
        daytona_toolbox(&service, sandbox, &call, &ignored);
    return usec_min(cloud_ttl(sandbox, NEVER) / 4, LONGEST_SILENCE);
}

const struct sandbox_backend daytona_backend = {
    .name = "daytona",
    .options = "image cpus memory disk network persist ttl",
    .speaks_http = true,
    .lends_files = true,
    .secret_variables = "DAYTONA_API_KEY DAYTONA_JWT_TOKEN",
    .check = check,
    .create = daytona_create,
    .exec = daytona_exec,
    .cancel = daytona_cancel,
    .destroy = destroy,
    .look = look,
    .renew = renew,
    .list = daytona_list,
};
