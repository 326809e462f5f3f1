#include "teardown/kinds/docker/holders.h"

#include "teardown/kinds/docker/owner.h"

void docker_holders_note(struct docker_holders *holders, const struct json *container)
{
    holders->items = memory_grow(holders->items, holders->count, sizeof(struct json *));
    holders->items[holders->count++] = container;
}

static struct resource *finding_for(const struct resources *found, const struct json *container)
{
    return resources_find(found, docker_type_name(DOCKER_CONTAINER),
                          docker_object_id(DOCKER_CONTAINER, container));
}

/* 1 if a container that is to stay has the volume, or the volume is gone; else 0. */
static int stays_held(struct docker_engine *engine, const char *volume,
                      const struct resources *found, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_list(&calls, DOCKER_CONTAINER, "volume", volume);
    const struct docker_call *inspection = docker_ask_inspect(&calls, DOCKER_VOLUME, volume);
    const struct json *container = NULL;
    docker_perform(engine, &calls);
    if (inspection->status == 404)
        return 1;
    int result = docker_listed(engine, call, DOCKER_CONTAINER, &container, error);
    for (; container; container = container->next) {
        const struct resource *resource = finding_for(found, container);
        if (!resource || resource->state != RESOURCE_REMAINING)
            return 1;
    }
    return result;
}

int docker_holders_keep(const struct docker_holders *holders, struct docker_release *release,
                        struct keeping *keeping, struct resources *found, struct error *error)
{
    AUTO_TEXTS own = {0};
    docker_relayed_volumes(&release->ledger, &own);
    int result = 0;
    for (size_t i = 0; i < holders->count; i++) {
        struct resource *resource = finding_for(found, holders->items[i]);
        const struct json *mount = json_first(json_get(holders->items[i], "Mounts"));
        for (; mount && resource->state == RESOURCE_REMAINING; mount = mount->next) {
            const char *name = json_text(json_get(mount, "Name"));
            if (!name || !docker_name_is_generated(name) || texts_contain(&own, name) ||
                resources_find(found, docker_type_name(DOCKER_VOLUME), name))
                continue;
            int held = stays_held(&release->engine, name, found, error);
            if (held < 0) {
                result = held;
                resource->state = RESOURCE_UNKNOWN;
                text_replace(&resource->detail,
                             text_copy("the engine did not say who else holds its volumes"));
            } else if (held == 0) {
                keeping_spare(keeping, resource,
                              text_format("it is the last to hold the anonymous volume "
                                          "%.12s, which the run did not make",
                                          name));
                keeping_note_needs(keeping, holders->items[i]);
            }
        }
    }
    return result;
}
