#include "teardown/kinds/docker/keep.h"

#include <fnmatch.h>

#include "teardown/resource/summary.h"

void keeping_free(struct keeping *keeping)
{
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        texts_free(&keeping->in_use[type]);
}

static const char *matching_rule(const struct texts *rules, const struct json *object)
{
    const char *name = docker_object_name(object);
    for (size_t i = 0; i < rules->count; i++) {
        const char *glob = text_after(rules->items[i], "name=");
        const char *label = text_after(rules->items[i], "label=");
        if ((glob && name && fnmatch(glob, name, 0) == 0) ||
            (label && docker_object_has_label(object, label)))
            return rules->items[i];
    }
    return NULL;
}

void keeping_spare(struct keeping *keeping, struct resource *resource, char *why)
{
    resource->state = RESOURCE_KEPT;
    text_replace(&resource->detail, why);
    AUTO_BUF notice = {0};
    summary_of_resource(resource, &notice);
    /* A volume plugin is free in its choice of names. */
    for (size_t i = 0; i < notice.length; i++)
        if (notice.data[i] < ' ' || notice.data[i] > '~')
            notice.data[i] = '?';
    if (!texts_contain(keeping->notices, notice.data))
        texts_add(keeping->notices, notice.data);
}

void keeping_note_needs(struct keeping *keeping, const struct json *container)
{
    const struct json *networks = json_get(json_get(container, "NetworkSettings"), "Networks");
    for (const struct json *network = json_first(networks); network; network = network->next)
        texts_add(&keeping->in_use[DOCKER_NETWORK], network->key);
    const struct json *mounts = json_get(container, "Mounts");
    for (const struct json *mount = json_first(mounts); mount; mount = mount->next)
        texts_add(&keeping->in_use[DOCKER_VOLUME], json_text(json_get(mount, "Name")));
}

bool keeping_applies(struct keeping *keeping, enum docker_type type, const struct json *object,
                     struct resource *resource)
{
    const char *rule = matching_rule(keeping->rules, object);
    if (!rule && !(resource->name && texts_contain(&keeping->in_use[type], resource->name)))
        return false;
    if (type == DOCKER_CONTAINER)
        keeping_note_needs(keeping, object);
    resource->state = RESOURCE_KEPT;
    text_replace(&resource->detail, rule ? text_format("it matches --docker-keep %s", rule)
                                         : text_copy("a kept container uses it"));
    return true;
}
