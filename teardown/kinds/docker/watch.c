#include "teardown/kinds/docker/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

#include "helper/base/quote.h"

#define KIND_NAME "docker_watch"

/* Keeps the journal of a long run on a busy engine within bounds. */
#define MAX_SEEN 200000

struct watch_release {
    struct docker_watch watch;
    const struct holding *holding;
    const struct release_context *context;
};

/* The journal has digests, since other people's names are not custody's to store. */
static char *digest_of(const char *kind, const char *id)
{
    return text_format("%016" PRIx64, text_hash(text_hash(TEXT_HASH_START, kind), id));
}

static void remember(struct docker_watch *watch, const char *digests, enum resource_state state)
{
    AUTO_TEXTS list = {0};
    texts_split(&list, digests ? digests : "", " ");
    for (size_t i = 0; i < list.count; i++) {
        struct resource *resource = resources_find(&watch->seen, "", list.items[i]);
        if (resource)
            resource->state = state;
        else
            resources_add(&watch->seen, state, "", list.items[i], NULL);
    }
}

static void take_record(struct docker_watch *watch, const struct record *record)
{
    if (record_get(record, "exposed"))
        texts_add(&watch->exposed, record_get(record, "exposed"));
    if (record_get(record, "exposed_gone"))
        texts_free(&watch->exposed);
    /* Of several baselines, only the first is sure to be older than all that the run made. */
    if (!watch->has_baseline)
        remember(watch, record_get(record, "baseline"), RESOURCE_KEPT);
    /* A container's connections look like a stranger's, and outlast the run's processes. */
    if (watch->exposed.count == 0)
        remember(watch, record_get(record, "others"), RESOURCE_KEPT);
    remember(watch, record_get(record, "gone"), RESOURCE_REMOVED);
    remember(watch, record_get(record, "suspects"), RESOURCE_UNKNOWN);
    watch->has_baseline = watch->has_baseline || record_get(record, "baseline");
    watch->is_closed =
        watch->exposed.count == 0 && (watch->is_closed || record_get(record, "suspects"));
    if (record_get(record, "engine_digest"))
        text_replace(&watch->engine_fingerprint, text_copy(record_get(record, "engine_digest")));
}

static void write_field(struct docker_watch *watch, const char *name, const char *value)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, KIND_NAME, watch->shim ? watch->shim : "", NULL);
    record_add(&record, name, value);
    journal_append(watch->journal, &record, JOURNAL_VOLATILE, NULL);
    take_record(watch, &record);
}

int docker_watch_record(struct journal *journal, const char *shim, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, KIND_NAME, shim ? shim : "", NULL);
    record_add(&record, shim ? "watched_shim" : "watched_engine", shim ? shim : "1");
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

int docker_watch_record_obstacle(struct journal *journal, const char *path, const char *obstacle,
                                 struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, KIND_NAME, path, NULL);
    record_add(&record, "obstacle", obstacle);
    return journal_append(journal, &record, JOURNAL_DURABLE, error);
}

void docker_watch_init(struct docker_watch *watch, struct journal *journal, const char *shim)
{
    *watch = (struct docker_watch){.journal = journal, .shim = shim};
    docker_ledger_read_journal(&watch->ledger, journal);
}

void docker_watch_free(struct docker_watch *watch)
{
    docker_ledger_free(&watch->ledger);
    resources_free(&watch->seen);
    texts_free(&watch->exposed);
    free(watch->engine_fingerprint);
}

static void add_digest(struct buf *digests, const struct resource *resource)
{
    AUTO_FREE char *digest = digest_of(resource->kind, resource->id);
    buf_format(digests, "%s ", digest);
}

void docker_watch_take_baseline(struct docker_watch *watch)
{
    AUTO_INVENTORY inventory = {0};
    AUTO_BUF digests = {0};
    struct error error;
    if (docker_watch_look(watch, &inventory, &error) < 0)
        return;
    AUTO_FREE char *engine_fingerprint =
        inventory.engine_fingerprint ? digest_of("", inventory.engine_fingerprint) : NULL;
    for (size_t i = 0; i < inventory.resources.count; i++)
        add_digest(&digests, inventory.resources.items[i]);
    write_field(watch, "engine_digest", engine_fingerprint);
    write_field(watch, "baseline", buf_text(&digests));
}

int docker_watch_demand(struct journal *journal, int wake, const char *container)
{
    journal_read(journal);
    if (!journal_last(journal, "watched_engine")) {
        struct docker_watch watch;
        docker_watch_init(&watch, journal, NULL);
        docker_watch_take_baseline(&watch);
        docker_watch_free(&watch);
    }
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, KIND_NAME, "", NULL);
    record_add(&record, "watched_engine", "1");
    record_add(&record, "exposed", container);
    int result = journal_append(journal, &record, JOURNAL_DURABLE, NULL);
    if (result == 0)
        eventfd_write(wake, 1);
    return result;
}

void docker_watch_catch_up(struct docker_watch *watch)
{
    journal_read(watch->journal);
    for (size_t i = 0; i < watch->journal->count; i++) {
        const struct record *record = watch->journal->records[i];
        const char *key = record_get(record, "key");
        if (text_equal(record_get(record, "own"), KIND_NAME) && !(key && *key))
            take_record(watch, record);
    }
}

static bool has_state(const struct docker_watch *watch, const char *digest,
                      enum resource_state state)
{
    const struct resource *seen = resources_find(&watch->seen, "", digest);
    return seen && seen->state == state;
}

void docker_watch_note(struct docker_watch *watch, enum docker_type type, const char *id,
                       bool is_others)
{
    AUTO_FREE char *digest = digest_of(docker_type_name(type), id);
    if (is_others != has_state(watch, digest, RESOURCE_KEPT) &&
        (is_others ? watch->journal->count < MAX_SEEN : type == DOCKER_VOLUME))
        write_field(watch, is_others ? "others" : "gone", digest);
}

int docker_watch_look(const struct docker_watch *watch, struct docker_inventory *inventory,
                      struct error *error)
{
    /* The relay has written down more since the watch began. */
    AUTO_LEDGER ledger = {0};
    journal_read(watch->journal);
    docker_ledger_read_journal(&ledger, watch->journal);
    int result = docker_inventory_take(inventory, &ledger, watch->journal->run, watch->shim, error);
    AUTO_FREE char *engine_fingerprint =
        digest_of("", inventory->engine_fingerprint ? inventory->engine_fingerprint : "");
    if (result == 0 && watch->engine_fingerprint &&
        !text_equal(engine_fingerprint, watch->engine_fingerprint))
        return error_set(error, ESTALE, "%s leads to a different engine than it did for the run",
                         watch->shim ? watch->shim : watch->ledger.endpoint.host);
    return result;
}

bool docker_watch_suspects(const struct docker_watch *watch, const struct resource *resource)
{
    AUTO_FREE char *digest = digest_of(resource->kind, resource->id);
    if (resource->state == RESOURCE_KEPT)
        return false;
    return watch->is_closed ? has_state(watch, digest, RESOURCE_UNKNOWN)
                            : !has_state(watch, digest, RESOURCE_KEPT);
}

void docker_watch_close(struct docker_watch *watch, const struct docker_inventory *inventory)
{
    AUTO_BUF digests = {0};
    for (size_t i = 0; i < inventory->resources.count; i++)
        if (docker_watch_suspects(watch, inventory->resources.items[i]))
            add_digest(&digests, inventory->resources.items[i]);
    write_field(watch, "suspects", buf_text(&digests));
}

void docker_watch_fail(struct docker_watch *watch, const char *why)
{
    write_field(watch, "failure", why);
}

static void *watch_open(const struct holding *holding, const struct release_context *context)
{
    struct watch_release *release = memory_new(sizeof *release);
    release->holding = holding;
    release->context = context;
    docker_watch_init(&release->watch, context->journal, *holding->key ? holding->key : NULL);
    for (size_t i = 0; i < holding->count; i++)
        take_record(&release->watch, holding->records[i]);
    return release;
}

static void watch_close(void *self)
{
    struct watch_release *release = self;
    docker_watch_free(&release->watch);
    free(release);
}

static void report_suspect(const struct watch_release *release, const struct resource *suspect,
                           struct resources *found)
{
    const struct docker_watch *watch = &release->watch;
    struct resource *resource = resources_add_copy(found, suspect);
    AUTO_FREE char *forget = release_command(release->context, "forget");
    resource->detail = text_format(
        "%s, and may be the run's; if it is someone else's, use `%s` now and --docker-shared in "
        "future",
        !watch->has_baseline ? "the engine did not answer when the run began, so it may be new"
        : watch->shim        ? "it appeared in Podman, which ignores DOCKER_HOST"
                             : "it appeared without going through the relay",
        forget);
    struct buf command = {0};
    if (watch->shim)
        quote_shell(&command, watch->shim);
    else
        docker_endpoint_command(&watch->ledger.endpoint, &command);
    bool is_container = docker_type_named(resource->kind) == DOCKER_CONTAINER;
    buf_format(&command, " %s rm %s-- ", resource->kind, is_container ? "-f -v " : "");
    quote_shell(&command, resource->id);
    buf_add_text(&command, " # only if it is the run's; else use --docker-shared");
    resource->remedy = buf_take(&command);
}

static bool has_suspects(const struct docker_watch *watch)
{
    for (size_t i = 0; i < watch->seen.count; i++)
        if (watch->seen.items[i]->state == RESOURCE_UNKNOWN)
            return true;
    return false;
}

static enum look fail(const struct watch_release *release, const char *why, bool is_permanent,
                      struct resources *found)
{
    struct resource *resource =
        resources_add(found, RESOURCE_UNKNOWN, "engine", NULL, release->watch.shim);
    resource->detail = text_format("cannot check for what bypassed the relay: %s", why);
    resource->permanent = is_permanent;
    resource->remedy = is_permanent ? text_copy("env -u DOCKER_HOST docker ps -a") : NULL;
    return LOOK_FAILED;
}

static void check_exposed(struct docker_watch *watch, const struct docker_inventory *inventory)
{
    for (size_t i = 0; i < watch->exposed.count; i++)
        if (resources_find(&inventory->resources, docker_type_name(DOCKER_CONTAINER),
                           watch->exposed.items[i]))
            return;
    if (watch->exposed.count > 0)
        write_field(watch, "exposed_gone", "1");
}

/* If the watcher did not see the run out, all that is new and that it did not clear is suspect. */
static enum look watch_look(void *self, const struct resources *known, struct resources *found)
{
    (void)known;
    struct watch_release *release = self;
    struct docker_watch *watch = &release->watch;
    const struct release_context *context = release->context;
    if (context->never_started || (watch->is_closed && !has_suspects(watch)))
        return LOOK_DONE;
    const char *obstacle = holding_get(release->holding, "obstacle");
    const char *failure = holding_get(release->holding, "failure");
    if (obstacle)
        return fail(release, obstacle, true, found);
    if (failure && context->occasion == RELEASE_LIVE)
        return fail(release, failure, false, found);
    AUTO_INVENTORY inventory = {0};
    struct error error;
    if (docker_watch_look(watch, &inventory, &error) < 0)
        return fail(release, error.text, false, found);
    if (!watch->is_closed && context->contained && !context->dry_run) {
        check_exposed(watch, &inventory);
        docker_watch_close(watch, &inventory);
    }
    for (size_t i = 0; i < inventory.resources.count; i++)
        if (docker_watch_suspects(watch, inventory.resources.items[i]))
            report_suspect(release, inventory.resources.items[i], found);
    return LOOK_DONE;
}

const struct resource_kind docker_watch_kind = {
    .name = KIND_NAME,
    .outside = true,
    .open = watch_open,
    .look = watch_look,
    .close = watch_close,
};
