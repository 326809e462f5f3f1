#include "teardown/resource/removal.h"

#include "teardown/journal/journal.h"

#define ROUNDS 3

struct work {
    const struct removal *removal;
    const struct release_context *context;
    struct holding holding;
    struct things known; /* all that was ever found to be the run's */
    struct things found; /* by the last look */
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
        if (kind && !things_find(&work->found, kind, id))
            things_add(&work->found, THING_KEPT, kind, id, record_get(record, "name"));
    } else if (kind && !things_find(&work->known, kind, id)) {
        struct thing *thing =
            things_add(&work->known, THING_REMAINING, kind, id, record_get(record, "name"));
        thing->mark = text_copy(record_get(record, "mark"));
        thing->image = text_copy(record_get(record, "image"));
        thing->status = text_copy(record_get(record, "status"));
        thing->routine = record_get(record, "routine") != NULL;
    }
}

/* A journal that cannot be written does not hold the release up. */
static void write_down(const struct work *work, const char *what, const struct thing *thing)
{
    AUTO_RECORD record = {0};
    record_add(&record, what, work->holding.kind);
    record_add(&record, "key", work->holding.key);
    if (thing) {
        record_add(&record, "kind", thing->kind);
        record_add(&record, "id", thing->id);
        record_add_message(&record, "name", thing->name);
        record_add(&record, "mark", thing->mark);
        record_add_message(&record, "image", thing->image);
        record_add(&record, "status", thing->status);
        record_add(&record, "routine", thing->routine ? "1" : NULL);
    }
    journal_append(work->context->journal, &record, JOURNAL_VOLATILE, NULL);
}

/* Fills `targets` with what is to be removed. Returns how many of them are new. */
static size_t take_findings(struct work *work, struct thing **targets, size_t *count)
{
    size_t fresh = 0;
    for (size_t i = 0; i < work->found.count; i++) {
        const struct thing *thing = work->found.items[i];
        if (thing->state != THING_REMAINING)
            continue;
        struct thing *known = things_find(&work->known, thing->kind, thing->id);
        if (!known) {
            known = things_add_copy(&work->known, thing);
            fresh++;
            if (!work->context->dry_run)
                write_down(work, "found", known);
        }
        text_replace(&known->mark, text_copy(thing->mark));
        targets[(*count)++] = known;
    }
    return fresh;
}

/* A removal can take away all that leads to another thing, as from a container to its volumes, so
 * what was found must outlast a power cut first. */
static void secure_findings(const struct work *work, struct thing *const *targets, size_t count)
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
        things_free(&work->found);
        work->look = kind->look(self, &work->known, &work->found);
        if (!kind->remove)
            return;
        AUTO_FREE struct thing **targets =
            memory_resize(NULL, work->found.count, sizeof(struct thing *));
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

/* The only place where a thing becomes `removed`. */
static void account_for_known(struct work *work)
{
    for (size_t i = 0; i < work->known.count; i++) {
        const struct thing *known = work->known.items[i];
        struct thing *thing = things_find(&work->found, known->kind, known->id);
        if (thing && !thing->detail && thing_is_left(thing))
            thing->detail = text_copy(known->detail);
        if (thing)
            continue;
        thing = things_add_copy(&work->found, known);
        thing->state = work->look <= LOOK_ATTESTED ? THING_REMOVED : THING_UNKNOWN;
        text_replace(&thing->detail, NULL);
        text_replace(&thing->remedy, NULL);
    }
}

static void give_up(struct work *work, const char *why)
{
    work->look = LOOK_FAILED;
    struct thing *thing = things_add(&work->found, THING_UNKNOWN, work->holding.kind, NULL, NULL);
    thing->detail = text_copy(why);
    thing->remedy = release_command(work->context, "forget");
}

static bool has_leftover(const struct things *things)
{
    for (size_t i = 0; i < things->count; i++)
        if (thing_is_left(things->items[i]))
            return true;
    return false;
}

static void report(struct work *work, void *self, struct outcome *outcome)
{
    const struct resource_kind *kind = work->removal->kind;
    for (size_t i = 0; i < work->found.count; i++) {
        struct thing *thing = things_add_copy(&outcome->things, work->found.items[i]);
        if (thing_is_left(thing) && !thing->remedy && self && kind->remedy)
            thing->remedy = kind->remedy(self, thing);
        if (thing_is_left(thing) && !thing->remedy)
            thing->remedy = release_sweep_command(work->context, false);
        if (thing->state == THING_REMOVED && !thing->routine && !text_equal(thing->kind, "process"))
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
    }
}

/* A later release will not look again, so its receipt takes what was kept from here. */
static void settle(const struct work *work)
{
    write_down(work, "settled", NULL);
    for (size_t i = 0; i < work->found.count; i++)
        if (work->found.items[i]->state == THING_KEPT)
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
        things_add(&work.found, THING_UNKNOWN, all->kind, NULL, NULL);
    report(&work, self, outcome);

    bool gone = !has_leftover(&work.found);
    if (self && gone && work.look == LOOK_DONE && !work.context->dry_run &&
        (removal->is_final || kind->once))
        settle(&work);
    if (self)
        kind->close(self);
    things_free(&work.known);
    things_free(&work.found);
    return gone;
}
