#include "teardown/resource/resource.h"

#include "helper/base/memory.h"
#include "helper/base/texts.h"

void things_free(struct things *things)
{
    for (size_t i = 0; i < things->count; i++) {
        struct thing *thing = things->items[i];
        free(thing->kind);
        free(thing->id);
        free(thing->name);
        free(thing->mark);
        free(thing->detail);
        free(thing->remedy);
        if (thing->evidence)
            evidence_free(thing->evidence);
        free(thing->evidence);
        free(thing->image);
        free(thing->status);
        free(thing);
    }
    free(things->items);
    hash_index_free(&things->index);
    *things = (struct things){0};
}

static uint64_t hash_of(const char *id)
{
    return text_hash(TEXT_HASH_START, id ? id : "");
}

struct thing *things_add(struct things *things, enum thing_state state, const char *kind,
                         const char *id, const char *name)
{
    struct thing *thing = memory_new(sizeof *thing);
    thing->state = state;
    thing->kind = text_copy(kind);
    thing->id = text_copy(id);
    thing->name = text_copy(name);
    if (!things_find(things, kind, id))
        hash_index_add(&things->index, hash_of(id), things->count);
    things->items = memory_grow(things->items, things->count, sizeof(struct thing *));
    things->items[things->count++] = thing;
    return thing;
}

void thing_set_evidence(struct thing *thing, const struct evidence *evidence)
{
    if (evidence) {
        thing->evidence = memory_new(sizeof *evidence);
        evidence_copy(thing->evidence, evidence);
    }
}

struct thing *things_add_copy(struct things *things, const struct thing *thing)
{
    struct thing *copy = things_add(things, thing->state, thing->kind, thing->id, thing->name);
    copy->mark = text_copy(thing->mark);
    copy->detail = text_copy(thing->detail);
    copy->remedy = text_copy(thing->remedy);
    thing_set_evidence(copy, thing->evidence);
    copy->image = text_copy(thing->image);
    copy->status = text_copy(thing->status);
    copy->routine = thing->routine;
    copy->hopeless = thing->hopeless;
    return copy;
}

struct thing *things_find(const struct things *things, const char *kind, const char *id)
{
    for (struct hash_search search = {.hash = hash_of(id)};
         hash_index_next(&things->index, &search);) {
        struct thing *thing = things->items[search.position];
        if (text_equal(thing->id, id) && text_equal(thing->kind, kind))
            return thing;
    }
    return NULL;
}

bool thing_is_left(const struct thing *thing)
{
    return thing->state == THING_REMAINING || thing->state == THING_UNKNOWN;
}

const char *thing_state_name(enum thing_state state)
{
    static const char *const names[] = {"remaining", "removed", "unknown", "kept"};
    return names[state];
}
