#include "bridge/sandbox/docker/docker.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "bridge/docker/probe.h"
#include "bridge/sandbox/docker/attach.h"
#include "bridge/sandbox/docker/cancel.h"
#include "bridge/sandbox/docker/exec.h"
#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/docker/remains.h"
#include "bridge/sandbox/docker/upload.h"
#include "bridge/sandbox/inside/link.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"

/* Some storage drivers copy the whole image for each container. */
#define CREATE_TIMEOUT (300 * SECOND)
#define GREETING_TIMEOUT (60 * SECOND)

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
                                                   struct sandbox *sandbox,
                                                   const struct docker_plan *plan, bool with_init,
                                                   struct error *error)
{
    AUTO_BUF body = {0};
    if (recipe_write(sandbox, client, plan, with_init, &body, error) < 0)
        return NULL;
    return send_create(client, sandbox, text_format("/containers/create?name=%s", sandbox->name),
                       body.data, error);
}

static int make_container(struct docker_client *client, struct sandbox *sandbox, bool may_mount,
                          const struct json **container, struct error *error)
{
    AUTO_DOCKER_PLAN plan = {0};
    sandbox_set(sandbox, "id", NULL);
    if (recipe_check(sandbox->settings, client, error) < 0 ||
        docker_plan_make(client, sandbox, &plan, error) < 0)
        return -EIO;
    plan.mounts_program = plan.mounts_program && may_mount;
    docker_plan_store(&plan, sandbox);
    const struct docker_call *call =
        ask_for_container(client, sandbox, &plan, !plan.has_inside, error);
    /* Podman's init is a package of its own. Without it, orphans stay as zombies. */
    if (call && call->status == 500 && strstr(call->problem, "init binary"))
        call = ask_for_container(client, sandbox, &plan, false, error);
    if (call && call->status == 500 && sandbox->settings->disk &&
        strstr(call->problem, "storage-opt"))
        return error_set(error, ENOTSUP,
                         "the engine cannot enforce --disk (leave it out, or use a storage driver "
                         "with quotas): %s",
                         call->problem);
    if (!call || docker_client_check(client, call, error) < 0 ||
        remains_find(client, sandbox, container, error) < 0)
        return -EIO;
    return *container ? 0 : docker_call_failed(&client->engine, call, error);
}

/* For where no upload can. The command will say so itself if this fails. */
static void open_volumes(struct docker_client *client, const struct sandbox *sandbox,
                         const struct docker_plan *plan, const struct json *container)
{
    AUTO_TEXTS places = {0};
    upload_closed_volumes(sandbox, plan, container, &places);
    AUTO_BUF script = {0};
    buf_add_text(&script, "chmod 1777");
    for (size_t i = 0; i < places.count; i++)
        buf_format(&script, " %s", places.items[i]);
    if (places.count > 0)
        exec_script(client, sandbox, "0", script.data, &(struct error){0});
}

static int start(struct docker_client *client, struct sandbox *sandbox,
                 const struct docker_plan *plan, const struct json *container, struct raw *stream,
                 struct error *error)
{
    if (json_is(json_get(json_get(container, "State"), "Running"), JSON_TRUE))
        return 0;
    if (check_not_ending(sandbox, error) < 0 ||
        (!plan->mounts_program && upload_to(client, sandbox, plan, container, error) < 0) ||
        (sandbox->role == SANDBOX_OWN && attach_to_first(sandbox, stream, error) < 0))
        return -EIO;
    char *path = text_format("/containers/%s/start", sandbox_get(sandbox, "id"));
    if (docker_client_check(client, docker_client_call(client, "POST", path, NULL), error) < 0)
        return -EIO;
    if (plan->is_read_only || client->engine.is_podman)
        open_volumes(client, sandbox, plan, container);
    return 0;
}

static int link_to(struct sandbox *sandbox, const struct raw *stream, struct error *error)
{
    struct link_stream way = {.fd = stream->fd,
                              .early = &stream->early,
                              .has_docker_frames = true,
                              .is_shared = sandbox->role == SANDBOX_SHARED,
                              .start_timeout = GREETING_TIMEOUT};
    sandbox->link = link_start(&way, sandbox->interrupt, error);
    return sandbox->link ? 0 : -error->code;
}

/* The engine closes the first process's stdin when this process ends, and with it the stream. */
static int enter_own(struct sandbox *sandbox, const struct docker_plan *plan, struct raw *stream,
                     struct error *error)
{
    if (!plan->has_inside) {
        fd_take(&stream->fd);
        return 0;
    }
    if (link_to(sandbox, stream, error) == 0)
        return 0;
    return error_set(error, error->code,
                     "custody did not start in the container: %s (to do without it there, set "
                     "CUSTODY_STATIC to nothing)",
                     error->text);
}

/* Each run has a custody of its own in there. If the container's copy has gone, or is another
 * version's, the engine's exec is left. */
static int enter_shared(struct docker_client *client, struct sandbox *sandbox,
                        const struct docker_plan *plan, struct error *error)
{
    if (!plan->has_inside)
        return 0;
    AUTO_RAW stream = {.fd = -1};
    const char *user = plan->can_change_users ? "0" : sandbox_get(sandbox, "user");
    AUTO_FREE char *path = exec_prepare_inside(client, sandbox, user, error);
    if (!path || attach_to_exec(sandbox, path, &stream, error) < 0)
        return -EIO;
    int result = link_to(sandbox, &stream, error);
    sandbox_set(sandbox, "inside_exec", result == 0 ? path : NULL);
    return result == -ENOEXEC ? 0 : result;
}

static int enter(struct docker_client *client, struct sandbox *sandbox,
                 const struct json *container, struct error *error)
{
    AUTO_DOCKER_PLAN plan = {0};
    docker_plan_recall(sandbox, &plan);
    AUTO_FREE char *asked = docker_plan_asked_user(sandbox->settings);
    sandbox_set(sandbox, "user", asked ? asked : plan.user);
    sandbox_set(sandbox, "inside_exec", NULL);
    sandbox->scratch = SCRATCH;
    AUTO_RAW stream = {.fd = -1};
    if (start(client, sandbox, &plan, container, &stream, error) < 0)
        return -EIO;
    if ((sandbox->role == SANDBOX_OWN ? enter_own(sandbox, &plan, &stream, error)
                                      : enter_shared(client, sandbox, &plan, error)) < 0)
        return -error->code;
    sandbox->default_user = plan.can_change_users ? text_copy(sandbox_get(sandbox, "user")) : NULL;
    sandbox->default_directory = text_copy(plan.directory);
    sandbox->default_home = text_copy(plan.home);
    return 0;
}

static int bring_up(struct docker_client *client, struct sandbox *sandbox, bool may_mount,
                    struct error *error)
{
    const struct json *container = NULL;
    if (sandbox->role == SANDBOX_SHARED && remains_find(client, sandbox, &container, error) < 0)
        return -EIO;
    if (!container && make_container(client, sandbox, may_mount, &container, error) < 0)
        return -EIO;
    if (!sandbox_get(sandbox, "id") && remains_adopt(client, sandbox, container, error) < 0)
        return -EIO;
    return enter(client, sandbox, container, error);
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

    int result = bring_up(&client, sandbox, true, error);
    /* A mount is quicker than an upload, but the engine may not see this machine's files, or may
     * not be allowed to run them. */
    if (result == 0 || !sandbox_get(sandbox, "mounts_program") ||
        sandbox_get(sandbox, "creating") || check_not_ending(sandbox, &(struct error){0}) < 0 ||
        remains_destroy(sandbox, &(struct error){0}) < 0 ||
        remains_look(sandbox, &(struct error){0}) != SANDBOX_GONE)
        return result;
    return bring_up(&client, sandbox, false, error);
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
        "persist reuse set publish tty",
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
