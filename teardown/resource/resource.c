#include "teardown/resource/resource.h"

#include "helper/base/memory.h"
#include "helper/base/texts.h"

void resources_free(struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++) {
        struct resource *resource = resources->items[i];
        free(resource->kind);
        free(resource->id);
        free(resource->name);
        free(resource->generation);
        free(resource->detail);
        free(resource->remedy);
        if (resource->evidence)
            evidence_free(resource->evidence);
        free(resource->evidence);
        free(resource->image);
        free(resource->status);
        free(resource);
    }
    free(resources->items);
    hash_index_free(&resources->index);
    *resources = (struct resources){0};
}

static uint64_t hash_of(const char *id)
{
    return text_hash(TEXT_HASH_START, id ? id : "");
}

struct resource *resources_add(struct resources *resources, enum resource_state state,
                               const char *kind, const char *id, const char *name)
{
    struct resource *resource = memory_new(sizeof *resource);
    resource->state = state;
    resource->kind = text_copy(kind);
    resource->id = text_copy(id);
    resource->name = text_copy(name);
    if (!resources_find(resources, kind, id))
        hash_index_add(&resources->index, hash_of(id), resources->count);
    resources->items = memory_grow(resources->items, resources->count, sizeof(struct resource *));
    resources->items[resources->count++] = resource;
    return resource;
}

void resource_set_evidence(struct resource *resource, const struct evidence *evidence)
{
    if (evidence) {
        resource->evidence = memory_new(sizeof *evidence);
        evidence_copy(resource->evidence, evidence);
    }
}

struct resource *resources_add_copy(struct resources *resources, const struct resource *resource)
{
    struct resource *copy =
        resources_add(resources, resource->state, resource->kind, resource->id, resource->name);
    copy->generation = text_copy(resource->generation);
    copy->detail = text_copy(resource->detail);
    copy->remedy = text_copy(resource->remedy);
    resource_set_evidence(copy, resource->evidence);
    copy->image = text_copy(resource->image);
    copy->status = text_copy(resource->status);
    copy->routine = resource->routine;
    copy->permanent = resource->permanent;
    return copy;
}

struct resource *resources_find(const struct resources *resources, const char *kind, const char *id)
{
    for (struct hash_search search = {.hash = hash_of(id)};
         hash_index_next(&resources->index, &search);) {
        struct resource *resource = resources->items[search.position];
        if (text_equal(resource->id, id) && text_equal(resource->kind, kind))
            return resource;
    }
    return NULL;
}

bool resource_is_left(const struct resource *resource)
{
    return resource->state == RESOURCE_REMAINING || resource->state == RESOURCE_UNKNOWN;
}

const char *resource_state_name(enum resource_state state)
{
    static const char *const names[] = {"remaining", "removed", "unknown", "kept"};
    return names[state];
}
