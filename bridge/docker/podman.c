#include "bridge/docker/podman.h"

#include "bridge/docker/objects.h"

/* Another container's anonymous volume can be mounted too, but it is then the older of the two.
 * Both times are from the engine's clock. */
static bool was_made_for(const struct json *volume, const struct json *container)
{
    usec_t born = docker_parse_time(json_text(json_get(container, "Created")));
    return json_is(json_get(volume, "Anonymous"), JSON_TRUE) && born >= 0 &&
           docker_parse_time(json_text(json_get(volume, "CreatedAt"))) >= born;
}

int podman_own_volumes(struct docker_engine *engine, const struct json *container,
                       const struct texts *mounted, struct texts *own, struct error *error)
{
    AUTO_CALLS calls = {0};
    for (size_t i = 0; i < mounted->count; i++)
        docker_calls_add(&calls, "GET", text_format("/libpod/volumes/%s/json", mounted->items[i]));
    docker_perform(engine, &calls);
    for (size_t i = 0; i < calls.count; i++) {
        const struct docker_call *call = calls.items[i];
        if (call->status != 404 && (call->status != 200 || !json_is(call->json, JSON_OBJECT)))
            return docker_call_failed(engine, call, error);
        if (was_made_for(call->json, container))
            texts_add(own, mounted->items[i]);
    }
    return 0;
}
