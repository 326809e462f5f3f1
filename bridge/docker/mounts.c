#include "bridge/docker/mounts.h"

#include <string.h>

#include "bridge/docker/podman.h"

static const struct json *first_of(const struct json *object, const char *key)
{
    return json_first(json_get(object, key));
}

/* The name of the mount's volume, if it looks like an anonymous one's. */
static const char *generated_name(const struct json *mount)
{
    const char *name = json_text(json_get(mount, "Name"));
    return name && docker_name_is_generated(name) ? name : NULL;
}

bool docker_may_have_anonymous_volumes(const struct docker_engine *engine,
                                       const struct json *listed)
{
    for (const struct json *mount = first_of(listed, "Mounts"); mount; mount = mount->next)
        if (generated_name(mount))
            return true;
    return engine->is_podman;
}

/* The SOURCE of "SOURCE:REST", to be freed. */
static char *source_of(const struct json *specification)
{
    const char *text = json_text(specification);
    return text ? text_copy_bytes(text, strcspn(text, ":")) : text_copy("");
}

static void add_asked_for_by_name(const struct json *settings, struct texts *names)
{
    for (const struct json *bind = first_of(settings, "Binds"); bind; bind = bind->next)
        texts_adopt(names, source_of(bind));
    for (const struct json *mount = first_of(settings, "Mounts"); mount; mount = mount->next)
        texts_adopt(names, source_of(json_get(mount, "Source")));
}

static void add_mounted(const struct json *container, const struct texts *except,
                        struct texts *names)
{
    for (const struct json *mount = first_of(container, "Mounts"); mount; mount = mount->next) {
        const char *name = generated_name(mount);
        if (name && !(except && texts_contain(except, name)))
            texts_add(names, name);
    }
}

/* Returns 1 if a lender is gone, and with it the record of what it lent. */
static int add_borrowed(struct docker_engine *engine, const struct json *lenders,
                        struct texts *names, struct error *error)
{
    AUTO_CALLS calls = {0};
    for (const struct json *lender = lenders; lender; lender = lender->next) {
        AUTO_FREE char *name = source_of(lender);
        docker_ask_inspect(&calls, DOCKER_CONTAINER, name);
    }
    docker_perform(engine, &calls);
    for (size_t i = 0; i < calls.count; i++) {
        const struct json *lender;
        int result = docker_inspected(engine, calls.items[i], DOCKER_CONTAINER, &lender, error);
        if (result < 0 || !lender)
            return result < 0 ? result : 1;
        add_mounted(lender, NULL, names);
    }
    return 0;
}

/* Podman's `rm -v` takes every anonymous volume along, even one that was mounted by its name. */
static int add_podmans(struct docker_engine *engine, const struct json *container,
                       struct texts *names, bool *borrows, struct error *error)
{
    AUTO_TEXTS mounted = {0};
    add_mounted(container, NULL, &mounted);
    size_t before = names->count;
    int result = podman_own_volumes(engine, container, &mounted, names, error);
    *borrows = names->count - before < mounted.count;
    return result;
}

int docker_anonymous_volumes(struct docker_engine *engine, const struct json *container,
                             struct texts *names, bool *borrows, struct error *error)
{
    if (engine->is_podman)
        return add_podmans(engine, container, names, borrows, error);
    const struct json *settings = json_get(container, "HostConfig");
    const struct json *lenders = first_of(settings, "VolumesFrom");
    AUTO_TEXTS others = {0};
    add_asked_for_by_name(settings, &others);
    int result = add_borrowed(engine, lenders, &others, error);
    if (result < 0)
        return result;
    if (result == 0)
        add_mounted(container, &others, names);
    *borrows = lenders != NULL;
    return 0;
}
