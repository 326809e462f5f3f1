#include "bridge/sandbox/docker/remains.h"

#include <errno.h>

#include "bridge/docker/mounts.h"
#include "bridge/sandbox/docker/recipe.h"
#include "helper/base/quote.h"

#define OTHER_REMOVAL_TIMEOUT (20 * SECOND)

int remains_find(struct docker_client *client, const struct sandbox *sandbox,
                 const struct json **container, struct error *error)
{
    const char *id = sandbox_get(sandbox, "id");
    int result =
        docker_client_inspect(client, DOCKER_CONTAINER, id ? id : sandbox->name, container, error);
    if (*container && !(id ? text_equal(id, docker_object_id(DOCKER_CONTAINER, *container))
                           : docker_client_owns(sandbox, *container)))
        *container = NULL;
    return result;
}

static void list_volumes(const struct sandbox *sandbox, struct texts *names)
{
    if (sandbox->role == SANDBOX_FILES)
        recipe_store_volumes(sandbox, names);
    else if (sandbox_get(sandbox, "volumes"))
        texts_split(names, sandbox_get(sandbox, "volumes"), " ");
}

int remains_adopt(struct docker_client *client, struct sandbox *sandbox,
                  const struct json *container, struct error *error)
{
    AUTO_TEXTS volumes = {0};
    bool borrows = false;
    list_volumes(sandbox, &volumes);
    if (docker_anonymous_volumes(&client->engine, container, &volumes, &borrows, error) < 0)
        return -EIO;
    AUTO_BUF names = {0};
    for (size_t i = 0; i < volumes.count; i++)
        buf_format(&names, "%s%s", i ? " " : "", volumes.items[i]);
    sandbox_set(sandbox, "volumes", names.data);
    sandbox_set(sandbox, "id", docker_object_id(DOCKER_CONTAINER, container));
    sandbox_set(sandbox, "creating", NULL);
    return sandbox->record(sandbox, error);
}

/* Its volumes are removed one by one afterwards, since the engine might take borrowed ones too. */
static int remove_container(struct docker_client *client, struct sandbox *sandbox,
                            struct error *error)
{
    const struct json *container = NULL;
    if (!sandbox_get(sandbox, "id") && remains_find(client, sandbox, &container, error) < 0)
        return -EIO;
    /* A journal that cannot be written must not keep it from going. */
    if (container && remains_adopt(client, sandbox, container, error) < 0 &&
        !sandbox_get(sandbox, "id"))
        return -EIO;
    const char *id = sandbox_get(sandbox, "id");
    for (usec_t deadline = clock_after(OTHER_REMOVAL_TIMEOUT); id; clock_pause(10 * MILLISECOND)) {
        docker_ask_remove(&client->calls, DOCKER_CONTAINER, id, false);
        const struct docker_call *call = docker_client_perform(client);
        if (!docker_removal_in_progress(call) || clock_now() >= deadline)
            return call->status == 404 ? 0 : docker_client_check(client, call, error);
    }
    return 0;
}

/* 1 if it is there and the sandbox's. An anonymous volume has no label, but a name like no other.
 */
static int has_volume(struct docker_client *client, const struct sandbox *sandbox, const char *name,
                      struct error *error)
{
    const struct json *volume;
    if (docker_client_inspect(client, DOCKER_VOLUME, name, &volume, error) < 0)
        return -EIO;
    return sandbox->role == SANDBOX_FILES ? docker_client_owns(sandbox, volume) : volume != NULL;
}

static int remove_volume(struct docker_client *client, const struct sandbox *sandbox,
                         const char *name, struct error *error)
{
    int result = has_volume(client, sandbox, name, error);
    if (result <= 0)
        return result;
    docker_ask_remove(&client->calls, DOCKER_VOLUME, name, false);
    const struct docker_call *call = docker_client_perform(client);
    return call->status == 404 ? 0 : docker_client_check(client, call, error);
}

/* Nothing is made before the handle says so. */
static bool is_untouched(const struct sandbox *sandbox)
{
    if (sandbox->role == SANDBOX_FILES)
        return !sandbox_get(sandbox, "engine");
    return !sandbox_get(sandbox, "id") && !sandbox_get(sandbox, "creating") &&
           !sandbox_get(sandbox, "volumes");
}

int remains_destroy(struct sandbox *sandbox, struct error *error)
{
    if (is_untouched(sandbox))
        return 0;
    AUTO_DOCKER_CLIENT client = {0};
    if (docker_client_open(&client, sandbox, error) < 0 ||
        (sandbox->role != SANDBOX_FILES && remove_container(&client, sandbox, error) < 0))
        return -EIO;
    AUTO_TEXTS volumes = {0};
    list_volumes(sandbox, &volumes);
    int result = 0;
    for (size_t i = 0; i < volumes.count; i++)
        if (remove_volume(&client, sandbox, volumes.items[i], error) < 0)
            result = -EIO;
    return result;
}

static enum sandbox_presence look_for_volumes(struct docker_client *client,
                                              const struct sandbox *sandbox, struct error *why)
{
    AUTO_TEXTS volumes = {0};
    list_volumes(sandbox, &volumes);
    for (size_t i = 0; i < volumes.count; i++) {
        int result = has_volume(client, sandbox, volumes.items[i], why);
        if (result > 0)
            error_set(why, EEXIST, "its volume %s is there", volumes.items[i]);
        if (result != 0)
            return result > 0 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    }
    return SANDBOX_GONE;
}

enum sandbox_presence remains_look(struct sandbox *sandbox, struct error *why)
{
    if (is_untouched(sandbox))
        return SANDBOX_GONE;
    AUTO_DOCKER_CLIENT client = {0};
    const struct json *container = NULL;
    if (docker_client_open(&client, sandbox, why) < 0 ||
        (sandbox->role != SANDBOX_FILES && remains_find(&client, sandbox, &container, why) < 0))
        return SANDBOX_UNKNOWN;
    if (container) {
        error_set(why, EEXIST, "its container is there");
        return SANDBOX_THERE;
    }
    enum sandbox_presence presence = look_for_volumes(&client, sandbox, why);
    if (presence != SANDBOX_GONE || !sandbox_get(sandbox, "creating"))
        return presence;
    error_set(why, EINPROGRESS,
              "a create was sent and never answered, so it may yet come about; once you are sure "
              "that it will not, use custody forget");
    return SANDBOX_UNKNOWN;
}

char *remains_remedy(const struct sandbox *sandbox)
{
    const char *id = sandbox_get(sandbox, "id");
    AUTO_TEXTS volumes = {0};
    list_volumes(sandbox, &volumes);
    struct buf line = {0};
    if (id) {
        docker_client_command(sandbox, &line);
        buf_add_text(&line, " rm -f ");
        quote_shell(&line, id);
    }
    for (size_t i = 0; i < volumes.count; i++) {
        buf_add_text(&line, line.length ? "; " : "");
        docker_client_command(sandbox, &line);
        buf_add_text(&line, " volume rm -f ");
        quote_shell(&line, volumes.items[i]);
    }
    return line.data;
}
