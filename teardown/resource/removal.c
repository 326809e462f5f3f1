#include "teardown/resource/removal.h"

#include "teardown/journal/journal.h"

#define ROUNDS 3

struct work {
    const struct removal *removal;
    const struct release_context *context;
    struct holding holding;
    struct resources known; /* all that was ever found to be the run's */
    struct resources found; /* by the last look */
    enum look look;
    bool settled; /* an earlier release left nothing of it */
    bool masked;
};

const char *removal_kind_of(const struct record *record)
{
    const char *kind = record_get(record, "own");
    kind = kind ? kind : record_get(record, "found");
    return kind ? kind : record_get(record, "settled");
}

static void recall(struct work *work, const struct record *record)
{
    const char *kind = record_get(record, "kind");
    const char *id = record_get(record, "id");
    if (record_get(record, "own")) {
        work->holding.records[work->holding.count++] = record;
        work->masked = work->masked || record_get(record, RECORD_MASKED);
        work->settled = false;
    } else if (record_get(record, "settled")) {
        work->settled = true;
        if (kind && !resources_find(&work->found, kind, id))
            resources_add(&work->found, RESOURCE_KEPT, kind, id, record_get(record, "name"));
    } else if (kind && !resources_find(&work->known, kind, id)) {
        struct resource *resource =
            resources_add(&work->known, RESOURCE_REMAINING, kind, id, record_get(record, "name"));
        resource->generation = text_copy(record_get(record, "mark"));
        resource->image = text_copy(record_get(record, "image"));
        resource->status = text_copy(record_get(record, "status"));
        resource->routine = record_get(record, "routine") != NULL;
    }
}

/* A journal that cannot be written does not hold the release up. */
static void write_down(const struct work *work, const char *what, const struct resource *resource)
{
    AUTO_RECORD record = {0};
    record_add(&record, what, work->holding.kind);
    record_add(&record, "key", work->holding.key);
    if (resource) {
        record_add(&record, "kind", resource->kind);
        record_add(&record, "id", resource->id);
        record_add_message(&record, "name", resource->name);
        record_add(&record, "mark", resource->generation);
        record_add_message(&record, "image", resource->image);
        record_add(&record, "status", resource->status);
        record_add(&record, "routine", resource->routine ? "1" : NULL);
    }
    journal_append(work->context->journal, &record, JOURNAL_VOLATILE, NULL);
}

/* Fills `targets` with what is to be removed. Returns how many of them are new. */
static size_t take_findings(struct work *work, struct resource **targets, size_t *count)
{
    size_t fresh = 0;
    for (size_t i = 0; i < work->found.count; i++) {
        const struct resource *resource = work->found.items[i];
        if (resource->state != RESOURCE_REMAINING)
            continue;
        struct resource *known = resources_find(&work->known, resource->kind, resource->id);
        if (!known) {
            known = resources_add_copy(&work->known, resource);
            fresh++;
            if (!work->context->dry_run)
                write_down(work, "found", known);
        }
        text_replace(&known->generation, text_copy(resource->generation));
        targets[(*count)++] = known;
    }
    return fresh;
}

/* A removal can take away all that leads to another resource, as from a container to its volumes,
 * so what was found must outlast a power cut first. */
static void secure_findings(const struct work *work, struct resource *const *targets, size_t count)
{
    bool matters = false;
    for (size_t i = 0; i < count; i++)
        matters = matters || !targets[i]->routine;
    if (matters && work->removal->kind->outside)
        journal_sync(work->context->journal);
}

static void look_and_remove(struct work *work, void *self)
{
    const struct resource_kind *kind = work->removal->kind;
    for (size_t round = 0, before = 0;; round++) {
        resources_free(&work->found);
        work->look = kind->look(self, &work->known, &work->found);
        if (!kind->remove)
            return;
        AUTO_FREE struct resource **targets =
            memory_resize(NULL, work->found.count, sizeof(struct resource *));
        size_t count = 0;
        bool changed = take_findings(work, targets, &count) > 0 || count != before;
        bool may_remove = work->look <= LOOK_ATTESTED || work->look == LOOK_PARTIAL;
        if (!may_remove || count == 0 || !changed || round == ROUNDS || work->context->dry_run)
            return;
        secure_findings(work, targets, count);
        kind->remove(self, targets, count);
        before = count;
    }
}

/* The only place where a resource becomes `removed`. */
static void account_for_known(struct work *work)
{
    for (size_t i = 0; i < work->known.count; i++) {
        const struct resource *known = work->known.items[i];
        struct resource *resource = resources_find(&work->found, known->kind, known->id);
        if (resource && !resource->detail && resource_is_left(resource))
            resource->detail = text_copy(known->detail);
        if (resource)
            continue;
        resource = resources_add_copy(&work->found, known);
        resource->state = work->look <= LOOK_ATTESTED ? RESOURCE_REMOVED : RESOURCE_UNKNOWN;
        text_replace(&resource->detail, NULL);
        text_replace(&resource->remedy, NULL);
    }
}

static void give_up(struct work *work, const char *why)
{
    work->look = LOOK_FAILED;
    struct resource *resource =
        resources_add(&work->found, RESOURCE_UNKNOWN, work->holding.kind, NULL, NULL);
    resource->detail = text_copy(why);
    resource->remedy = release_command(work->context, "forget");
}

static bool has_leftover(const struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++)
        if (resource_is_left(resources->items[i]))
            return true;
    return false;
}

static void report(struct work *work, void *self, struct outcome *outcome)
{
    const struct resource_kind *kind = work->removal->kind;
    for (size_t i = 0; i < work->found.count; i++) {
        struct resource *resource = resources_add_copy(&outcome->resources, work->found.items[i]);
        if (resource_is_left(resource) && !resource->remedy && self && kind->remedy)
            resource->remedy = kind->remedy(self, resource);
        if (resource_is_left(resource) && !resource->remedy)
            resource->remedy = release_sweep_command(work->context, false);
        if (resource->state == RESOURCE_REMOVED && !resource->routine &&
            !text_equal(resource->kind, "process"))
            outcome->removed_outside = true;
    }
    outcome->claimed = outcome->claimed || work->look == LOOK_CLAIMED;
    outcome->attested = outcome->attested || work->look == LOOK_ATTESTED;
    outcome->looked_outside =
        outcome->looked_outside || outcome->removed_outside || (kind && kind->outside);
    for (size_t i = 0; i < work->holding.count && work->look != LOOK_CLAIMED; i++) {
        const char *scope = record_get(work->holding.records[i], "scope");
        if (scope && !texts_contain(&outcome->scope, scope))
            texts_add(&outcome->scope, scope);
        const char *engine = record_get(work->holding.records[i], "docker_engine");
        if (engine)
            text_replace(&outcome->docker_engine, text_copy(engine));
    }
}

/* A later release will not look again, so its receipt takes what was kept from here. */
static void settle(const struct work *work)
{
    write_down(work, "settled", NULL);
    for (size_t i = 0; i < work->found.count; i++)
        if (work->found.items[i]->state == RESOURCE_KEPT)
            write_down(work, "settled", work->found.items[i]);
}

bool removal_run(const struct removal *removal, struct outcome *outcome)
{
    const struct resource_kind *kind = removal->kind;
    const struct holding *all = &removal->records;
    AUTO_FREE const struct record **own = memory_resize(NULL, all->count, sizeof(struct record *));
    struct work work = {removal, removal->context, .holding = {all->kind, all->key, own, 0}};
    for (size_t i = 0; i < all->count; i++)
        recall(&work, all->records[i]);

    void *self = NULL;
    if (work.settled) {
        work.look = LOOK_DONE;
    } else if (!kind) {
        give_up(&work, "this version of custody does not know that kind of resource");
    } else if (work.masked) {
        give_up(&work, "its description held a secret, so the journal does not have it");
    } else {
        self = kind->open(&work.holding, work.context);
        look_and_remove(&work, self);
    }
    account_for_known(&work);
    if ((work.look == LOOK_FAILED || work.look == LOOK_PARTIAL) && !has_leftover(&work.found))
        resources_add(&work.found, RESOURCE_UNKNOWN, all->kind, NULL, NULL);
    report(&work, self, outcome);

    bool gone = !has_leftover(&work.found);
    if (self && gone && work.look == LOOK_DONE && !work.context->dry_run &&
        (removal->is_final || kind->once))
        settle(&work);
    if (self)
        kind->close(self);
    resources_free(&work.known);
    resources_free(&work.found);
    return gone;
}
