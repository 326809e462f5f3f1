#include "teardown/kinds/docker/ledger.h"

#define IDS_PER_RECORD 256
#define GENERATIONS "volume_marks"

const char *const docker_news_fields[RELAY_NEWS_COUNT] = {
    [RELAY_CREATING] = "creating",  [RELAY_BUILDING] = "building",
    [RELAY_SETTLED] = "answered",   [RELAY_CONTAINER] = "made_container",
    [RELAY_VOLUME] = "made_volume", [RELAY_MADE] = "made",
    [RELAY_FRESH] = "fresh",        [RELAY_NEW_VOLUME] = "new_volume",
    [RELAY_BUILDKIT] = "buildkit",  [RELAY_BUILD_CUT] = "buildkit_cut",
    [RELAY_EXEC] = "exec",
};

void docker_ledger_free(struct docker_ledger *ledger)
{
    docker_endpoint_free(&ledger->endpoint);
    free(ledger->unusable);
    free(ledger->identity);
    free(ledger->engine_fingerprint);
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        texts_free(&ledger->before[type]);
    texts_free(&ledger->generations);
    free(ledger->selectors);
    texts_free(&ledger->keeps);
    for (enum relay_news news = 0; news < RELAY_NEWS_COUNT; news++)
        texts_free(&ledger->news[news]);
    *ledger = (struct docker_ledger){0};
}

void docker_ledger_add(struct docker_ledger *ledger, struct selector selector)
{
    for (size_t i = 0; i < ledger->selector_count; i++) {
        struct selector *old = &ledger->selectors[i];
        if (old->type != selector.type || !text_equal(old->template, selector.template))
            continue;
        if (!old->value)
            old->value = selector.value;
        if (!selector.value || text_equal(old->value, selector.value))
            return;
    }
    ledger->selectors = memory_grow(ledger->selectors, ledger->selector_count, sizeof selector);
    ledger->selectors[ledger->selector_count++] = selector;
}

/* Holds each record back until the next begins, so that only the last one waits for the disk.
 * After a failure it goes on, since this process acts on what it could not write too. */
struct scribe {
    struct journal *journal;
    struct error *error;
    struct record pending;
    int result;
};

static int flush(struct scribe *scribe, enum durability durability)
{
    if (scribe->pending.count == 0)
        return scribe->result;
    int result = journal_append(scribe->journal, &scribe->pending, durability, scribe->error);
    if (result < 0)
        scribe->result = result;
    record_free(&scribe->pending);
    return scribe->result;
}

static struct record *begin(struct scribe *scribe)
{
    flush(scribe, JOURNAL_VOLATILE);
    scribe->pending = (struct record){0};
    journal_begin_holding(&scribe->pending, DOCKER_KIND_NAME, "", NULL);
    return &scribe->pending;
}

static void add_flag(struct record *record, const char *name, bool set)
{
    record_add(record, name, set ? "yes" : NULL);
}

static void put_identity(struct record *record, const struct docker_ledger *ledger)
{
    record_add(record, "engine", ledger->identity);
    record_add(record, "landmark", ledger->identity ? ledger->engine_fingerprint : NULL);
}

static void put_engine(struct scribe *scribe, const struct docker_ledger *ledger)
{
    const struct docker_endpoint *endpoint = &ledger->endpoint;
    struct record *record = begin(scribe);
    record_add(record, "endpoint", endpoint->host);
    record_add(record, "api_version", endpoint->api_version);
    add_flag(record, "tls", endpoint->use_tls);
    add_flag(record, "tls_skip_verify", endpoint->tls.skip_verify);
    record_add(record, "tls_authority", endpoint->tls.authority);
    record_add(record, "tls_certificate", endpoint->tls.certificate);
    record_add(record, "tls_key", endpoint->tls.key);
    record_add_message(record, "unusable", ledger->unusable);
    add_flag(record, "absent", ledger->absent);
    add_flag(record, "by_id", ledger->by_id);
    AUTO_FREE char *began = text_format("%lld", (long long)ledger->began.here);
    record_add(record, "began", began);
    AUTO_FREE char *at_engine = text_format("%lld", (long long)ledger->began.at_engine);
    record_add(record, "engine_time", at_engine);
    put_identity(record, ledger);
}

static void put_baseline(struct scribe *scribe, const char *what, const struct texts *ids)
{
    for (size_t start = 0; start < ids->count; start += IDS_PER_RECORD) {
        AUTO_BUF lines = {0};
        for (size_t i = start; i < ids->count && i < start + IDS_PER_RECORD; i++)
            buf_format(&lines, "%s\n", ids->items[i]);
        struct record *record = begin(scribe);
        record_add(record, "before", what);
        record_add(record, "ids", buf_text(&lines));
    }
}

static void put_selectors(struct scribe *scribe, const struct docker_ledger *ledger)
{
    for (size_t i = 0; i < ledger->selector_count; i++) {
        const struct selector *selector = &ledger->selectors[i];
        struct record *record = begin(scribe);
        bool is_relay =
            text_equal(selector->template, DOCKER_RELAYED_TEMPLATE) && ledger->is_relayed;
        record_add(record, "scope", is_relay ? "docker_relay" : "docker_selectors");
        record_add(record, "docker_engine", ledger->unusable ? NULL : ledger->endpoint.host);
        add_flag(record, "relayed", is_relay);
        record_add(record, "selector", selector_word(selector->type));
        record_add(record, "template", selector->template);
        record_add(record, "value", selector->value);
    }
}

int docker_ledger_write(const struct docker_ledger *ledger, struct journal *journal,
                        enum durability durability, struct error *error)
{
    struct scribe scribe = {.journal = journal, .error = error};
    put_engine(&scribe, ledger);
    /* In this order, an entry that is cut short never claims more than it can show. */
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        put_baseline(&scribe, docker_type_name(type), &ledger->before[type]);
    put_baseline(&scribe, GENERATIONS, &ledger->generations);
    if (ledger->has_baseline)
        add_flag(begin(&scribe), "baseline", true);
    for (size_t i = 0; i < ledger->keeps.count; i++)
        record_add(begin(&scribe), "keep", ledger->keeps.items[i]);
    put_selectors(&scribe, ledger);
    return flush(&scribe, durability);
}

int docker_ledger_write_selectors(const struct docker_ledger *ledger, struct journal *journal,
                                  struct error *error)
{
    struct scribe scribe = {.journal = journal, .error = error};
    put_selectors(&scribe, ledger);
    return flush(&scribe, JOURNAL_DURABLE);
}

int docker_ledger_write_identity(const struct docker_ledger *ledger, struct journal *journal,
                                 struct error *error)
{
    struct scribe scribe = {.journal = journal, .error = error};
    put_identity(begin(&scribe), ledger);
    return flush(&scribe, JOURNAL_DURABLE);
}

static void read_engine(struct docker_ledger *ledger, const struct holding *holding)
{
    ledger->endpoint = (struct docker_endpoint){
        .host = text_copy(holding_get(holding, "endpoint")),
        .api_version = text_copy(holding_get(holding, "api_version")),
        .use_tls = holding_get(holding, "tls"),
        .tls.skip_verify = holding_get(holding, "tls_skip_verify"),
        .tls.authority = text_copy(holding_get(holding, "tls_authority")),
        .tls.certificate = text_copy(holding_get(holding, "tls_certificate")),
        .tls.key = text_copy(holding_get(holding, "tls_key")),
    };
    ledger->unusable = text_copy(holding_get(holding, "unusable"));
    if (!ledger->unusable && !ledger->endpoint.host)
        ledger->unusable = text_copy("the journal does not say which Docker engine the run used");
    ledger->absent = holding_get(holding, "absent");
    ledger->identity = text_copy(holding_get(holding, "engine"));
    ledger->engine_fingerprint = text_copy(holding_get(holding, "landmark"));
    ledger->by_id = holding_get(holding, "by_id");
    const char *began = holding_get(holding, "began");
    ledger->began.here = began ? strtoll(began, NULL, 10) : 0;
    const char *at_engine = holding_get(holding, "engine_time");
    ledger->began.at_engine = at_engine ? strtoll(at_engine, NULL, 10) : 0;
    ledger->has_baseline = holding_get(holding, "baseline");
}

static void read_news(struct docker_ledger *ledger, const struct record *record)
{
    for (enum relay_news news = 0; news < RELAY_NEWS_COUNT; news++) {
        const char *value = record_get(record, docker_news_fields[news]);
        if (value && news == RELAY_SETTLED) {
            texts_remove(&ledger->news[RELAY_CREATING], value);
            texts_remove(&ledger->news[RELAY_BUILDING], value);
            texts_remove(&ledger->news[RELAY_BUILDKIT], value);
        }
        if (value)
            texts_add(&ledger->news[news], value);
    }
}

static void read_record(struct docker_ledger *ledger, const struct record *record)
{
    enum docker_type type = docker_type_named(record_get(record, "before"));
    if (type != DOCKER_TYPES && record_get(record, "ids"))
        texts_split(&ledger->before[type], record_get(record, "ids"), "\n");
    if (text_equal(record_get(record, "before"), GENERATIONS) && record_get(record, "ids"))
        texts_split(&ledger->generations, record_get(record, "ids"), "\n");

    if (record_get(record, "keep"))
        texts_add(&ledger->keeps, record_get(record, "keep"));
    ledger->is_relayed = ledger->is_relayed || record_get(record, "relayed");
    read_news(ledger, record);

    bool by_name = text_equal(record_get(record, "selector"), selector_word(SELECTOR_NAME));
    struct selector selector = {
        .type = by_name ? SELECTOR_NAME : SELECTOR_LABEL,
        .template = record_get(record, "template"),
        .value = record_get(record, "value"),
    };
    if (selector.template)
        docker_ledger_add(ledger, selector);
}

void docker_ledger_read(struct docker_ledger *ledger, const struct holding *holding)
{
    read_engine(ledger, holding);
    for (size_t i = 0; i < holding->count; i++)
        read_record(ledger, holding->records[i]);
}

void docker_ledger_read_journal(struct docker_ledger *ledger, const struct journal *journal)
{
    AUTO_FREE const struct record **records =
        memory_resize(NULL, journal->count, sizeof(struct record *));
    struct holding holding = {.records = records};
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(record_get(journal->records[i], "own"), DOCKER_KIND_NAME))
            records[holding.count++] = journal->records[i];
    docker_ledger_read(ledger, &holding);
}
