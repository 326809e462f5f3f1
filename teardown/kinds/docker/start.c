/* The Docker holding before the release: checking selectors, and writing them down. */
#include "teardown/kinds/docker/docker.h"

#include <errno.h>
#include <string.h>

#include "bridge/docker/discover.h"
#include "bridge/docker/volume_mark.h"
#include "teardown/kinds/docker/relayed.h"

/* With the release's own timeout, this keeps a stuck engine within 30 seconds over a whole run. */
#define START_TIMEOUT (8 * SECOND)

static size_t selector_count(const struct docker_selectors *selectors)
{
    return selectors->names.count + selectors->labels.count;
}

static struct selector selector_at(const struct docker_selectors *selectors, size_t index)
{
    if (index < selectors->names.count)
        return (struct selector){.type = SELECTOR_NAME, .template = selectors->names.items[index]};
    index -= selectors->names.count;
    return (struct selector){.type = SELECTOR_LABEL, .template = selectors->labels.items[index]};
}

int docker_selectors_check(const struct docker_selectors *selectors, bool has_handshake,
                           struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < selector_count(selectors) && result == 0; i++) {
        struct selector selector = selector_at(selectors, i);
        result = selector_check(&selector, has_handshake, error);
    }
    return result;
}

int docker_keeps_check(const struct texts *keeps, struct error *error)
{
    for (size_t i = 0; i < keeps->count; i++) {
        const char *glob = text_after(keeps->items[i], "name=");
        const char *label = text_after(keeps->items[i], "label=");
        if (!(glob && *glob) && !(label && *label != '=' && strchr(label, '=')))
            return error_set(error, EINVAL,
                             "--docker-keep needs name=GLOB or label=KEY=VALUE, not '%s'",
                             keeps->items[i]);
    }
    return 0;
}

/* A container can be renamed, so for a name all of them are listed. Labels never change. */
static void ask_what_could_match(const struct docker_ledger *ledger, enum docker_type type,
                                 const char *run, struct docker_calls *calls)
{
    AUTO_TEXTS labels = {0};
    bool everything = false;
    for (size_t i = 0; i < ledger->selector_count; i++) {
        const struct selector *selector = &ledger->selectors[i];
        bool by_name = selector->type == SELECTOR_NAME;
        if (selector_names_run(selector) || (by_name && type != DOCKER_CONTAINER))
            continue;
        AUTO_FREE char *label = by_name ? NULL : selector_widest_filter(selector, run);
        if (!label)
            everything = true;
        else if (!texts_contain(&labels, label))
            texts_add(&labels, label);
    }
    if (everything)
        docker_ask_list(calls, type, NULL, NULL);
    for (size_t i = 0; i < labels.count && !everything; i++)
        docker_ask_list(calls, type, "label", labels.items[i]);
}

static bool note_listed(struct docker_ledger *ledger, const struct docker_engine *engine,
                        const struct docker_call *call, enum docker_type type)
{
    const struct json *object;
    if (docker_listed(engine, call, type, &object, NULL) < 0)
        return false;
    for (; object; object = object->next) {
        const char *id = docker_object_id(type, object);
        AUTO_FREE char *generation =
            type == DOCKER_VOLUME ? volume_generation(engine, object) : NULL;
        texts_add(&ledger->before[type], id);
        if (generation)
            texts_adopt(&ledger->generations, text_format("%s %s", generation, id));
    }
    return true;
}

/* A failure here goes unsaid: the release asks again, and reports what stands in its way then. */
static void take_baseline(struct docker_ledger *ledger, const char *run)
{
    if (ledger->unusable || ledger->absent)
        return;
    struct docker_engine engine = {.endpoint = &ledger->endpoint};
    docker_allow(&engine, START_TIMEOUT);
    if (docker_connect(&engine, NULL) < 0)
        return;
    AUTO_CALLS calls = {0};
    const struct docker_call *identity = docker_ask_identity(&calls);
    const struct docker_call *engine_fingerprint = docker_ask_fingerprint(&calls);
    size_t next = calls.count;
    size_t ends[DOCKER_TYPES];
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        ask_what_could_match(ledger, type, run, &calls);
        ends[type] = calls.count;
    }
    docker_perform(&engine, &calls);

    bool complete = docker_identity(&engine, identity, &ledger->identity, NULL) == 0;
    ledger->began.at_engine = volume_engine_clock(identity);
    ledger->engine_fingerprint = text_copy(docker_fingerprint(&engine, engine_fingerprint));
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        while (next < ends[type])
            complete &= note_listed(ledger, &engine, calls.items[next++], type);
    ledger->has_baseline = complete;
}

int docker_selectors_record(const struct docker_selectors *selectors, bool is_relayed,
                            const struct texts *keeps, struct journal *journal, struct error *error)
{
    AUTO_LEDGER ledger = {.is_relayed = is_relayed, .by_id = true, .began.here = volume_clock()};
    AUTO_TEXTS values = {0};
    for (size_t i = 0; i < keeps->count; i++)
        texts_add(&ledger.keeps, keeps->items[i]);
    for (size_t i = 0; i < selector_count(selectors) + is_relayed; i++) {
        struct selector selector = {SELECTOR_LABEL, DOCKER_RELAYED_TEMPLATE, NULL};
        if (i < selector_count(selectors))
            selector = selector_at(selectors, i);
        texts_adopt(&values, selector_fill(&selector, journal->run, NULL));
        selector.value = values.items[i];
        docker_ledger_add(&ledger, selector);
    }
    struct error problem;
    if (docker_discover(&ledger.endpoint, &problem) < 0)
        ledger.unusable = text_copy(problem.text);
    else
        docker_relayed_find_real_engine(&ledger, journal);
    ledger.absent = !ledger.unusable && docker_endpoint_absent(&ledger.endpoint);
    /* With no selector to compare, the relay meets the engine while the command is starting. */
    if (selector_count(selectors) == 0)
        return docker_ledger_write(&ledger, journal, JOURNAL_VOLATILE, error);
    take_baseline(&ledger, journal->run);
    return docker_ledger_write(&ledger, journal, JOURNAL_DURABLE, error);
}

int docker_meet_engine(struct docker_ledger *ledger, struct journal *journal, struct error *error)
{
    if (ledger->selector_count > 1)
        return 0;
    take_baseline(ledger, journal->run);
    if (ledger->identity)
        return docker_ledger_write_identity(ledger, journal, error);
    int result = journal_sync(journal);
    return result < 0 ? error_set(error, -result, "cannot write the journal: %s", strerror(-result))
                      : 0;
}

int docker_selectors_fill(const struct docker_selectors *selectors, const struct json *handshake,
                          struct journal *journal, struct error *error)
{
    AUTO_LEDGER ledger = {0};
    AUTO_TEXTS values = {0};
    for (size_t i = 0; i < selector_count(selectors); i++) {
        struct selector selector = selector_at(selectors, i);
        texts_adopt(&values, selector_fill(&selector, journal->run, handshake));
        selector.value = values.items[i];
        if (selector.value && selector_needs_handshake(&selector))
            docker_ledger_add(&ledger, selector);
    }
    return docker_ledger_write_selectors(&ledger, journal, error);
}
