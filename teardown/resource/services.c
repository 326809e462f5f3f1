#include "teardown/resource/services.h"

#include "teardown/resource/masking.h"

int services_record_name(struct journal *stack, const char *name, struct error *error)
{
    AUTO_RECORD record = {0};
    record_add(&record, "service", name);
    return journal_append(stack, &record, JOURNAL_VOLATILE, error);
}

static void record_resource(struct journal *stack, const char *name,
                            const struct resource *resource)
{
    AUTO_RECORD record = {0};
    record_add(&record, "resource_of", name);
    record_add(&record, "state", resource_state_name(resource->state));
    record_add(&record, "kind", resource->kind);
    record_add_message(&record, "id", resource->id);
    record_add_message(&record, "name", resource->name);
    record_add(&record, "routine", resource->routine ? "1" : NULL);
    journal_append(stack, &record, JOURNAL_VOLATILE, NULL);
}

void services_record_result(struct journal *stack, const char *name, const struct buf *receipt,
                            const struct outcome *outcome)
{
    for (size_t i = 0; i < outcome->resources.count; i++)
        if (!resource_is_left(outcome->resources.items[i]))
            record_resource(stack, name, outcome->resources.items[i]);

    AUTO_FREE char *object = text_trimmed(buf_text(receipt), "\n");
    AUTO_BUF scopes = {0};
    for (size_t i = 0; i < outcome->scope.count; i++)
        buf_format(&scopes, "%s ", outcome->scope.items[i]);
    AUTO_RECORD record = {0};
    record_add(&record, "result_of", name);
    record_add(&record, "result", object);
    record_add(&record, "scopes", buf_text(&scopes));
    record_add_number(&record, "unlisted_processes", (int64_t)outcome->unlisted_processes);
    record_add(&record, "looked_outside", outcome->looked_outside ? "1" : NULL);
    record_add(&record, "removed_outside", outcome->removed_outside ? "1" : NULL);
    record_add(&record, "attested", outcome->attested ? "1" : NULL);
    journal_append(stack, &record, JOURNAL_VOLATILE, NULL);
}

static void add_resource(const struct record *record, struct resources *resources)
{
    const char *kind = record_get(record, "kind");
    const char *id = record_get(record, "id");
    if (!kind || (id && resources_find(resources, kind, id)))
        return;
    bool is_kept = text_equal(record_get(record, "state"), resource_state_name(RESOURCE_KEPT));
    struct resource *resource = resources_add(resources, is_kept ? RESOURCE_KEPT : RESOURCE_REMOVED,
                                              kind, id, record_get(record, "name"));
    resource->routine = record_get(record, "routine") != NULL;
}

static void add_result(const struct record *record, struct outcome *outcome)
{
    AUTO_TEXTS scopes = {0};
    const char *words = record_get(record, "scopes");
    texts_split(&scopes, words ? words : "", " ");
    for (size_t i = 0; i < scopes.count; i++)
        if (!texts_contain(&outcome->scope, scopes.items[i]))
            texts_add(&outcome->scope, scopes.items[i]);
    outcome->unlisted_processes += (size_t)record_number(record, "unlisted_processes", 0);
    outcome->looked_outside = outcome->looked_outside || record_get(record, "looked_outside");
    outcome->removed_outside = outcome->removed_outside || record_get(record, "removed_outside");
    outcome->attested = outcome->attested || record_get(record, "attested");
}

void services_add_outcome(const struct journal *stack, struct outcome *outcome)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct record *record = stack->records[i];
        if (record_get(record, "resource_of"))
            add_resource(record, &outcome->resources);
        else if (record_get(record, "result_of"))
            add_result(record, outcome);
    }
}

static const char *result_of(const struct journal *stack, const char *name)
{
    for (size_t i = stack->count; i > 0; i--)
        if (text_equal(record_get(stack->records[i - 1], "result_of"), name))
            return record_get(stack->records[i - 1], "result");
    return NULL;
}

void services_put(const struct journal *stack, struct json_writer *writer)
{
    if (!journal_last(stack, "service"))
        return;
    json_begin_object(writer, "services");
    for (size_t i = 0; i < stack->count; i++) {
        const char *name = record_get(stack->records[i], "service");
        if (!name)
            continue;
        /* A service that came up later may have revealed a secret. */
        AUTO_FREE char *result = masked_strings(stack->secrets, result_of(stack, name));
        json_put_raw(writer, name, result);
    }
    json_end_object(writer);
}
