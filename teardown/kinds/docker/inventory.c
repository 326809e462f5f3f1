#include "teardown/kinds/docker/inventory.h"

#include <errno.h>
#include <string.h>

#include "bridge/docker/relay/volumes.h"
#include "bridge/docker/shim.h"
#include "teardown/kinds/docker/keep.h"

void docker_inventory_free(struct docker_inventory *inventory)
{
    resources_free(&inventory->resources);
    text_replace(&inventory->engine_fingerprint, NULL);
}

static bool relay_made(const struct docker_ledger *ledger, enum docker_type type, const char *id)
{
    if (type != DOCKER_VOLUME)
        return texts_contain(&ledger->news[RELAY_MADE], id);
    const struct texts *volumes = &ledger->news[RELAY_NEW_VOLUME];
    for (size_t i = 0; i < volumes->count; i++)
        if (text_after(volumes->items[i], VOLUMES_NO_REQUEST " ") &&
            text_equal(strrchr(volumes->items[i], ' ') + 1, id))
            return true;
    return false;
}

/* Labels can be copied, so the run's own count only for what its relay made. An engine makes its
 * default bridge anew when it starts. */
static bool is_accounted_for(const struct docker_ledger *ledger, const char *own_run,
                             enum docker_type type, const struct json *object)
{
    const char *run = json_text(json_get(json_get(object, "Labels"), RUN_LABEL));
    if (relay_made(ledger, type, docker_object_id(type, object)))
        return true;
    return (run && *run && (type == DOCKER_VOLUME || !text_equal(run, own_run))) ||
           (type == DOCKER_NETWORK && text_equal(docker_object_name(object), "bridge"));
}

/* An anonymous volume is whoever's its container is. */
static void add_anonymous_volumes(const struct json *container, struct resources *resources)
{
    const char *kind = docker_type_name(DOCKER_VOLUME);
    for (const struct json *mount = json_first(json_get(container, "Mounts")); mount;
         mount = mount->next) {
        const char *name = json_text(json_get(mount, "Name"));
        if (name && docker_name_is_generated(name) && !resources_find(resources, kind, name))
            resources_add(resources, RESOURCE_KEPT, kind, name, name);
    }
}

static void add_object(struct resources *resources, enum docker_type type,
                       const struct json *object, struct keeping *keeping,
                       const struct docker_ledger *ledger, const char *run)
{
    const char *id = docker_object_id(type, object);
    if (resources_find(resources, docker_type_name(type), id))
        return;
    struct resource *resource = resources_add(resources, RESOURCE_UNKNOWN, docker_type_name(type),
                                              id, docker_object_name(object));
    if (keeping_applies(keeping, type, object, resource) ||
        is_accounted_for(ledger, run, type, object))
        resource->state = RESOURCE_KEPT;
    if (type == DOCKER_CONTAINER) {
        resource->image = text_copy(docker_container_image(object));
        resource->status = text_copy(docker_container_state(object));
        if (!relay_made(ledger, type, id))
            add_anonymous_volumes(object, resources);
    }
}

static int ask_engine(struct docker_inventory *inventory, const struct docker_ledger *ledger,
                      const char *run, struct error *error)
{
    if (ledger->unusable)
        return error_set(error, EINVAL, "%s", ledger->unusable);
    struct docker_engine engine = {.endpoint = &ledger->endpoint};
    docker_allow(&engine, INVENTORY_TIMEOUT);
    int result = docker_connect(&engine, error);
    if (result < 0)
        return result;
    AUTO_CALLS calls = {0};
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        docker_ask_list(&calls, type, NULL, NULL);
    const struct docker_call *engine_fingerprint = docker_ask_fingerprint(&calls);
    docker_perform(&engine, &calls);
    inventory->engine_fingerprint = text_copy(docker_fingerprint(&engine, engine_fingerprint));
    struct keeping keeping = {.rules = &ledger->keeps};
    for (enum docker_type type = 0; type < DOCKER_TYPES && result == 0; type++) {
        const struct json *object = NULL;
        result = docker_listed(&engine, calls.items[type], type, &object, error);
        for (; object; object = object->next)
            add_object(&inventory->resources, type, object, &keeping, ledger, run);
    }
    keeping_free(&keeping);
    return result;
}

static int ask_shim(struct docker_inventory *inventory, const char *shim, struct error *error)
{
    AUTO_TEXTS lines = {0};
    int result = shim_list(shim, RUN_LABEL, &lines, error);
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_TEXTS words = {0};
        texts_split(&words, lines.items[i], " ");
        if (text_after(lines.items[i], "storage "))
            text_replace(&inventory->engine_fingerprint, text_copy(lines.items[i]));
        else if (words.count >= 3 && docker_type_named(words.items[0]) != DOCKER_TYPES)
            resources_add(&inventory->resources, words.count > 3 ? RESOURCE_KEPT : RESOURCE_UNKNOWN,
                          words.items[0], words.items[1], words.items[2]);
    }
    if (result == 0 && !inventory->engine_fingerprint)
        return error_set(error, EPROTO, "%s does not answer as Podman would", shim);
    return result;
}

int docker_inventory_take(struct docker_inventory *inventory, const struct docker_ledger *ledger,
                          const char *run, const char *shim, struct error *error)
{
    return shim ? ask_shim(inventory, shim, error) : ask_engine(inventory, ledger, run, error);
}
