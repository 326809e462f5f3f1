/* Asks the engine to remove resources. Whether it did is for the next look to say. */
#include "teardown/kinds/docker/release.h"

#define FIRST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)
#define LAST_RETRY_PAUSE (150 * MILLISECOND)

/* Resources that belong to someone else's list. */
struct queue {
    struct resource **items;
    size_t count;
};

/* Keeps the reason that the next look gives if the resource is still there. */
static void note(struct docker_release *release, const struct resource *resource,
                 const char *reason)
{
    struct resource *attempt = resources_find(&release->attempts, resource->kind, resource->id);
    if (!attempt)
        attempt = resources_add_copy(&release->attempts, resource);
    text_replace(&attempt->detail, text_copy(reason));
}

static const char *attached_container(const struct docker_release *release,
                                      const struct docker_call *call, const char *network)
{
    const struct json *container = NULL;
    docker_listed(&release->engine, call, DOCKER_CONTAINER, &container, NULL);
    for (; container; container = container->next) {
        const struct json *networks = json_get(json_get(container, "NetworkSettings"), "Networks");
        if (json_get(networks, network)) {
            const char *name = docker_object_name(container);
            return name ? name : docker_object_id(DOCKER_CONTAINER, container);
        }
    }
    return NULL;
}

/* The engine guards a network only for running containers. A stopped one could not start again. */
static void drop_networks_in_use(struct docker_release *release, struct queue *queue)
{
    AUTO_CALLS calls = {0};
    for (size_t i = 0; i < queue->count; i++)
        docker_ask_list(&calls, DOCKER_CONTAINER, "network", queue->items[i]->name);
    docker_perform(&release->engine, &calls);
    queue->count = 0;
    for (size_t i = 0; i < calls.count; i++) {
        struct resource *network = queue->items[i];
        const char *user =
            network->name ? attached_container(release, calls.items[i], network->name) : NULL;
        if (user) {
            AUTO_FREE char *reason = text_format("the container %s is attached to it", user);
            note(release, network, reason);
        } else {
            queue->items[queue->count++] = network;
        }
    }
}

/* Leaves in the queue what is worth asking for again. If someone else is removing it, that shows
 * when they have finished, and takes over if they failed. */
static void request_removals(struct docker_release *release, enum docker_type type,
                             struct queue *queue, bool retry_failures)
{
    AUTO_CALLS calls = {0};
    for (size_t i = 0; i < queue->count; i++) {
        const char *id = queue->items[i]->id;
        docker_ask_remove(&calls, type, id, !texts_contain(&release->borrowers, id));
    }
    docker_perform(&release->engine, &calls);
    queue->count = 0;
    for (size_t i = 0; i < calls.count; i++) {
        const struct docker_call *call = calls.items[i];
        bool failed = call->problem && call->status != 404;
        note(release, queue->items[i],
             failed ? call->problem : "the engine said that it was removed, and still has it");
        if (docker_removal_in_progress(call) || (failed && retry_failures))
            queue->items[queue->count++] = queue->items[i];
    }
}

static void remove_type(struct docker_release *release, enum docker_type type,
                        struct resource *const *resources, size_t count)
{
    AUTO_FREE struct resource **items = memory_resize(NULL, count + 1, sizeof(struct resource *));
    struct queue queue = {.items = items};
    for (size_t i = 0; i < count; i++)
        if (docker_type_named(resources[i]->kind) == type)
            queue.items[queue.count++] = resources[i];
    if (type == DOCKER_NETWORK)
        drop_networks_in_use(release, &queue);

    /* A refusal is often brief: a container that has just gone releases its volumes later. */
    request_removals(release, type, &queue, true);
    for (usec_t pause = FIRST_PAUSE; queue.count > 0; pause = usec_min(2 * pause, LONGEST_PAUSE)) {
        if (clock_after(2 * pause) >= release->engine.deadline) {
            release->gave_up = true;
            return;
        }
        clock_pause(pause);
        request_removals(release, type, &queue, pause < LAST_RETRY_PAUSE);
    }
}

void docker_remove(struct docker_release *release, struct resource *const *resources, size_t count)
{
    docker_allow(&release->engine, DOCKER_TIMEOUT);
    for (enum docker_type type = 0; type < DOCKER_TYPES && !release->gave_up; type++)
        remove_type(release, type, resources, count);
}
