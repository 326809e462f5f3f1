#include "bridge/sandbox/docker/docker.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "bridge/docker/probe.h"
#include "bridge/sandbox/docker/cancel.h"
#include "bridge/sandbox/docker/exec.h"
#include "bridge/sandbox/docker/first.h"
#include "bridge/sandbox/docker/pull.h"
#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/docker/remains.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"

/* Some storage drivers copy the whole image for each container. */
#define CREATE_TIMEOUT (300 * SECOND)

/* How long the engine gets to hear of a kill, and to answer. */
#define EVENT_LAG (200 * MILLISECOND)
#define EVENT_TIMEOUT (3 * SECOND)

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    (void)settings;
    struct docker_probe probe;
    int result = docker_probe(&probe);
    if (result == 0)
        buf_format(found, "engine %s at %s", probe.version, probe.endpoint);
    else
        *error = probe.problem;
    docker_probe_free(&probe);
    return result;
}

static int check_not_ending(const struct sandbox *sandbox, struct error *error)
{
    if (sandbox->interrupt >= 0 && fd_wait(sandbox->interrupt, POLLIN, 0))
        return error_set(error, EINTR, "the run ended before its sandbox was up");
    return 0;
}

/* Once sent it is waited for, even if the run is ending: only its answer says what there is. */
static const struct docker_call *send_create(struct docker_client *client, struct sandbox *sandbox,
                                             char *path, const char *body, struct error *error)
{
    bool was_in_doubt = sandbox_get(sandbox, "creating");
    docker_calls_add(&client->calls, "POST", path)->body = body;
    if (check_not_ending(sandbox, error) < 0)
        return NULL;
    sandbox_set(sandbox, "creating", "yes");
    const struct docker_call *call =
        sandbox->record(sandbox, error) < 0 ? NULL : docker_client_perform(client);
    /* A gateway's failure says nothing of what the engine behind it did. */
    bool is_refused = !call || (call->status >= 400 && call->status <= 501);
    if (is_refused && !was_in_doubt) {
        sandbox_set(sandbox, "creating", NULL);
        sandbox->record(sandbox, &(struct error){0});
    }
    return call;
}

static int make_volume(struct docker_client *client, struct sandbox *sandbox, const char *name,
                       struct error *error)
{
    const struct json *volume;
    if (docker_client_inspect(client, DOCKER_VOLUME, name, &volume, error) < 0)
        return -EIO;
    if (!volume) {
        AUTO_FREE char *body = text_format(
            "{\"Name\":\"%s\",\"Labels\":{\"" SANDBOX_LABEL "\":\"%s\"}}", name, sandbox->name);
        const struct docker_call *call =
            send_create(client, sandbox, text_copy("/volumes/create"), body, error);
        if (!call || docker_client_check(client, call, error) < 0)
            return -EIO;
        volume = call->json;
    }
    sandbox_set(sandbox, "creating", NULL);
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    if (!docker_client_owns(sandbox, volume))
        return error_set(error, EEXIST, "the volume %s is not custody's (use another key)", name);
    return 0;
}

static int make_store(struct docker_client *client, struct sandbox *sandbox, struct error *error)
{
    AUTO_TEXTS names = {0};
    recipe_store_volumes(sandbox, &names);
    for (size_t i = 0; i < names.count; i++)
        if (make_volume(client, sandbox, names.items[i], error) < 0)
            return -EIO;
    return 0;
}

static const struct docker_call *ask_for_container(struct docker_client *client,
                                                   struct sandbox *sandbox, bool with_init,
                                                   struct error *error)
{
    AUTO_BUF body = {0};
    if (recipe_write(sandbox, client, with_init, &body, error) < 0)
        return NULL;
    return send_create(client, sandbox, text_format("/containers/create?name=%s", sandbox->name),
                       body.data, error);
}

static int make_container(struct docker_client *client, struct sandbox *sandbox,
                          const struct json **container, struct error *error)
{
    sandbox_set(sandbox, "id", NULL);
    const struct docker_call *call = ask_for_container(client, sandbox, true, error);
    if (call && call->status == 404)
        call =
            pull_image(sandbox, error) < 0 ? NULL : ask_for_container(client, sandbox, true, error);
    /* Podman's init is a package of its own. Without it, orphans stay as zombies. */
    if (call && call->status == 500 && strstr(call->problem, "init binary"))
        call = ask_for_container(client, sandbox, false, error);
    if (!call || docker_client_check(client, call, error) < 0 ||
        remains_find(client, sandbox, container, error) < 0)
        return -EIO;
    return *container ? 0 : docker_call_failed(&client->engine, call, error);
}

/* A new volume is root's. The command will say so itself if this fails. */
static void open_store_to_user(struct docker_client *client, const struct sandbox *sandbox,
                               const struct json *container)
{
    const char *user = json_text(json_get(json_get(container, "Config"), "User"));
    if (!sandbox->files || !user || !*user)
        return;
    AUTO_TEXTS volumes = {0};
    recipe_store_volumes(sandbox->files, &volumes);
    AUTO_BUF script = {0};
    buf_add_text(&script, "chmod 1777");
    const struct json *mount = json_first(json_get(container, "Mounts"));
    for (; mount; mount = mount->next) {
        const char *name = json_text(json_get(mount, "Name"));
        const char *place = json_text(json_get(mount, "Destination"));
        if (name && place && texts_contain(&volumes, name)) {
            buf_add_byte(&script, ' ');
            quote_shell(&script, place);
        }
    }
    exec_script(client, sandbox, "0", script.data, &(struct error){0});
}

static int start(struct docker_client *client, struct sandbox *sandbox,
                 const struct json *container, struct error *error)
{
    if (json_is(json_get(json_get(container, "State"), "Running"), JSON_TRUE))
        return 0;
    if (check_not_ending(sandbox, error) < 0 ||
        (sandbox->role == SANDBOX_OWN && first_attach(sandbox, error) < 0))
        return -EIO;
    char *path = text_format("/containers/%s/start", sandbox_get(sandbox, "id"));
    if (docker_client_check(client, docker_client_call(client, "POST", path, NULL), error) < 0)
        return -EIO;
    open_store_to_user(client, sandbox, container);
    return 0;
}

static int create(struct sandbox *sandbox, struct error *error)
{
    if (!sandbox->settings->image || !*sandbox->settings->image)
        return error_set(error, EINVAL, "the docker backend needs --image");
    AUTO_DOCKER_CLIENT client = {0};
    if (docker_client_choose(&client, sandbox, error) < 0)
        return -EIO;
    client.engine.timeout = CREATE_TIMEOUT;
    if (sandbox->role == SANDBOX_FILES)
        return make_store(&client, sandbox, error);

    AUTO_FREE char *user = recipe_user(sandbox->settings);
    sandbox_set(sandbox, "user", user);
    sandbox->scratch = SCRATCH;
    const struct json *container = NULL;
    if (sandbox->role == SANDBOX_SHARED && remains_find(&client, sandbox, &container, error) < 0)
        return -EIO;
    if (!container && make_container(&client, sandbox, &container, error) < 0)
        return -EIO;
    if (!sandbox_get(sandbox, "id") && remains_adopt(&client, sandbox, container, error) < 0)
        return -EIO;
    return start(&client, sandbox, container, error);
}

/* The container may have removed itself by now, but its events stay. */
static bool ran_out_of_memory(const struct sandbox *sandbox)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long long until = now.tv_sec * SECOND + now.tv_nsec / 1000 + EVENT_LAG;
    AUTO_FREE char *filters =
        text_format("{\"container\":[\"%s\"],\"event\":[\"oom\"]}", sandbox_get(sandbox, "id"));
    struct buf path = {0};
    buf_format(&path, "/events?since=1&until=%lld.%06lld&filters=", until / SECOND, until % SECOND);
    quote_url(&path, filters);
    AUTO_DOCKER_CLIENT client = {0};
    docker_client_resume(&client, sandbox);
    client.engine.timeout = EVENT_TIMEOUT;
    const struct docker_call *call = docker_client_call(&client, "GET", buf_take(&path), NULL);
    return call->status == 200 && call->has_body;
}

const struct sandbox_backend docker_backend = {
    .name = "docker",
    .options =
        "image cpus cpuset memory disk pids shm-size network volume mount-cwd host-user user "
        "persist reuse set publish",
    .speaks_http = true,
    .check = check,
    .create = create,
    .exec = exec_command,
    .cancel = cancel_command,
    .ran_out_of_memory = ran_out_of_memory,
    .destroy = remains_destroy,
    .look = remains_look,
    .remedy = remains_remedy,
};
