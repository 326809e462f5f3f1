#include "bridge/sandbox/daytona/create.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/daytona/find.h"
#include "helper/base/json_writer.h"
#include "helper/base/utf8.h"

#define GIBIBYTE ((int64_t)1 << 30)
#define MINUTE (60 * SECOND)
#define MOST_CPUS 4096
#define ANSWER_TIMEOUT (2 * MINUTE)
#define START_TIMEOUT (30 * MINUTE) /* it may be building an image */

int daytona_check_settings(const struct sandbox_settings *settings, struct error *error)
{
    const char *image = settings->image;
    double cpus = settings->cpus ? strtod(settings->cpus, NULL) : 1;
    if (image && (!*image || strspn(image, ASCII_ALPHANUMERIC "._-/:@") != strlen(image)))
        return error_set(error, EINVAL, "--image needs the name of an image, not '%s'", image);
    if (!(cpus >= 1 && cpus <= MOST_CPUS) || cpus != (int)cpus)
        return error_set(error, ENOTSUP, "Daytona cannot honour --cpus %s: it has only whole CPUs",
                         settings->cpus);
    if (!image && (settings->cpus || settings->memory || settings->disk))
        return error_set(error, ENOTSUP,
                         "Daytona cannot honour --cpus, --memory or --disk without --image");
    if (settings->network && !text_equal(settings->network, "none"))
        return error_set(error, ENOTSUP, "Daytona cannot honour --network %s, only none",
                         settings->network);
    return 0;
}

static long long idle_minutes(const struct sandbox *sandbox)
{
    return (cloud_ttl(sandbox, NEVER) + MINUTE - 1) / MINUTE;
}

static void put_shape(struct json_writer *writer, const struct sandbox_settings *settings)
{
    if (settings->image) {
        AUTO_FREE char *dockerfile = text_format("FROM %s\n", settings->image);
        json_begin_object(writer, "buildInfo");
        json_put_text(writer, "dockerfileContent", dockerfile);
        json_end_object(writer);
    }
    if (settings->cpus)
        json_put_integer(writer, "cpu", strtoll(settings->cpus, NULL, 10));
    if (settings->memory)
        json_put_integer(writer, "memory", (settings->memory - 1) / GIBIBYTE + 1);
    if (settings->disk)
        json_put_integer(writer, "disk", (settings->disk - 1) / GIBIBYTE + 1);
    if (settings->network)
        json_put_bool(writer, "networkBlockAll", true);
}

/* To be freed. Empty if nothing was asked for. */
static char *shape_of(const struct sandbox *sandbox)
{
    struct buf shape = {0};
    put_shape(&(struct json_writer){.out = &shape}, sandbox->settings);
    return buf_take(&shape);
}

/* The idle timer is the expiry. `ttlMinutes` would run on during a build, and delete kept files. */
static char *describe(const struct sandbox *sandbox)
{
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "name", sandbox->name);
    json_begin_object(&writer, "labels");
    json_put_text(&writer, CLOUD_NAME_TAG, sandbox->name);
    json_put_text(&writer, CLOUD_ROLE_TAG, sandbox_role_name(sandbox->role));
    json_end_object(&writer);
    if (cloud_variable("DAYTONA_TARGET"))
        json_put_text(&writer, "target", cloud_variable("DAYTONA_TARGET"));
    json_put_integer(&writer, "autoStopInterval", idle_minutes(sandbox));
    json_put_integer(&writer, "autoDeleteInterval", sandbox->role == SANDBOX_FILES ? -1 : 0);
    put_shape(&writer, sandbox->settings);
    json_end_object(&writer);
    return buf_take(&body);
}

/* A name can be taken only once, so the request is safe to repeat. */
static int make(struct service *service, struct sandbox *sandbox, struct daytona_sighting *seen,
                struct error *error)
{
    bool was_in_doubt = sandbox_get(sandbox, "creating");
    AUTO_FREE char *body = describe(sandbox);
    AUTO_FREE char *shape = sandbox->role == SANDBOX_FILES ? shape_of(sandbox) : NULL;
    AUTO_SERVICE_CALL call = {
        .method = "POST", .path = "/sandbox", .body = body, .timeout = ANSWER_TIMEOUT};
    sandbox_set(sandbox, "id", NULL);
    sandbox_set(sandbox, "shape", shape);
    int result = cloud_begin_create(service, sandbox, error);
    if (result < 0)
        return result;
    struct error ignored;
    result = service_perform(service, &call, error);
    if (result < 0 && !call.is_in_doubt && !was_in_doubt) {
        cloud_settle_create(sandbox, NULL, &ignored);
        return result;
    }
    if (result == 0)
        result = daytona_sight(service, sandbox, call.json, seen, error);
    if (result < 0 && !sandbox_get(sandbox, "id") &&
        daytona_find(service, sandbox, seen, &ignored) == SANDBOX_THERE)
        result = 0;
    service->interrupt = sandbox->interrupt;
    return result;
}

static int find_again(struct service *service, struct sandbox *sandbox,
                      struct daytona_sighting *seen, struct error *error)
{
    enum sandbox_presence presence = daytona_find(service, sandbox, seen, error);
    if (presence == SANDBOX_GONE)
        return error_set(error, ENOENT, "Daytona removed the sandbox before it had started: %s",
                         *seen->reason ? seen->reason : "no reason given");
    return presence == SANDBOX_THERE ? 0 : -EIO;
}

static bool is_at_rest(const struct daytona_sighting *seen)
{
    return daytona_is(seen, "stopped") || daytona_is(seen, "archived") ||
           daytona_is(seen, "paused");
}

/* A start that is under way is waited for, so that a release does not find it still stopped. */
static int start(struct service *service, struct sandbox *sandbox, bool *has_asked,
                 struct error *error)
{
    int status = 0;
    service->interrupt = -1;
    int result = daytona_order(service, sandbox, "POST", "/start", &status, error);
    service->interrupt = sandbox->interrupt;
    *has_asked = result == 0;
    return status == 409 ? 0 : result;
}

static int bring_up(struct service *service, struct sandbox *sandbox, struct daytona_sighting *seen,
                    struct error *error)
{
    usec_t deadline = clock_after(START_TIMEOUT);
    usec_t pause = 0;
    bool has_asked = false;
    bool has_told = false;
    while (!daytona_is(seen, "started")) {
        if (daytona_is(seen, "error") || daytona_is(seen, "build_failed"))
            return error_set(error, EIO, "Daytona could not start the sandbox (%s): %s",
                             seen->state, *seen->reason ? seen->reason : "no reason given");
        if (!has_asked && is_at_rest(seen) && start(service, sandbox, &has_asked, error) < 0)
            return -EIO;
        if (!has_told && pause == SECOND) {
            sandbox_tell(sandbox, "waiting for Daytona, where the sandbox is %s", seen->state);
            has_told = true;
        }
        if (service_pause(service, &pause, SECOND, deadline) < 0)
            return error_set(error, ETIMEDOUT, "the sandbox is still %s at Daytona", seen->state);
        if (find_again(service, sandbox, seen, error) < 0)
            return -EIO;
    }
    return 0;
}

static int find_toolbox(struct service *service, struct sandbox *sandbox, struct error *error)
{
    if (sandbox_get(sandbox, "toolbox"))
        return 0;
    AUTO_FREE char *path = daytona_path(sandbox, "/toolbox-proxy-url");
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path};
    int result = service_perform(service, &call, error);
    if (result == 0)
        sandbox_set(sandbox, "toolbox", json_text(json_get(call.json, "url")));
    return result;
}

/* Returns 1 if the store that an earlier run made is there. It is not started here. */
static int recall_store(struct service *service, struct sandbox *store, struct error *error)
{
    struct daytona_sighting seen = {0};
    if (!sandbox_get(store, "id"))
        return 0;
    enum sandbox_presence presence = daytona_find(service, store, &seen, error);
    if (presence == SANDBOX_GONE)
        sandbox_tell(store, "the kept files are no longer at Daytona; starting afresh");
    if (presence != SANDBOX_THERE)
        return presence == SANDBOX_GONE ? 0 : -EIO;
    AUTO_FREE char *shape = shape_of(store);
    if (shape && *shape && !text_equal(shape, sandbox_get(store, "shape")))
        return error_set(error, EEXIST,
                         "--persist: those files are in a sandbox with another image, size or "
                         "network (use another key, or remove it: custody stop %s)",
                         text_after(store->name, "custody-"));
    return 1;
}

static int borrow(struct service *service, struct sandbox *sandbox, struct daytona_sighting *seen,
                  struct error *error)
{
    sandbox_set(sandbox, "store", sandbox->files->name);
    sandbox_set(sandbox, "id", sandbox_get(sandbox->files, "id"));
    int result = sandbox->record(sandbox, error);
    if (result == 0)
        result = find_again(service, sandbox, seen, error);
    if (result < 0)
        return result;
    AUTO_FREE char *timer = text_format("/autostop/%lld", idle_minutes(sandbox));
    if (daytona_order(service, sandbox, "POST", timer, NULL, error) < 0)
        sandbox_tell(sandbox, "the sandbox keeps its earlier expiry: %s", error->text);
    return 0;
}

int daytona_create(struct sandbox *sandbox, struct error *error)
{
    AUTO_SERVICE service = SERVICE_CLOSED;
    struct daytona_sighting seen = {0};
    bool is_store = sandbox->role == SANDBOX_FILES;
    sandbox->scratch = sandbox->files ? "/dev/shm" : "/tmp"; /* a stop empties the first */
    if (sandbox->files)
        sandbox_set(sandbox, "organization", sandbox_get(sandbox->files, "organization"));
    int result = daytona_check_settings(sandbox->settings, error);
    if (result == 0)
        result = daytona_connect(&service, sandbox, error);
    if (result == 0 && is_store)
        result = recall_store(&service, sandbox, error);
    if (result != 0)
        return result < 0 ? result : sandbox->record(sandbox, error);
    result = sandbox->files ? borrow(&service, sandbox, &seen, error)
                            : make(&service, sandbox, &seen, error);
    if (result == 0 && is_store && seen.has_lifespan)
        return error_set(error, ENOTSUP,
                         "Daytona cannot honour --persist: this organization limits the life of "
                         "every sandbox, and the files would go with it");
    if (result == 0)
        result = bring_up(&service, sandbox, &seen, error);
    if (result == 0)
        result = find_toolbox(&service, sandbox, error);
    return result < 0 ? result : sandbox->record(sandbox, error);
}
