#include "supervisor/batch/unchecked.h"

#include "supervisor/batch/machine.h"

#define MOST_LISTED 1000

void unchecked_add(struct unchecked *unchecked, const char *host, const char *run)
{
    if (unchecked->hosts.count == MOST_LISTED || (!run && texts_contain(&unchecked->hosts, host)))
        return;
    texts_add(&unchecked->hosts, host);
    texts_add(&unchecked->runs, run ? run : "");
}

void unchecked_recall(struct unchecked *unchecked, const struct json *batch)
{
    const struct json *list = json_get(batch, "unchecked");
    for (const struct json *item = json_first(list); item; item = item->next) {
        const char *host = json_text(json_get(item, "host"));
        if (host && !json_text(json_get(item, "run")) && !text_equal(host, machine_host()))
            unchecked_add(unchecked, host, NULL);
    }
}

void unchecked_put(struct json_writer *writer, const struct unchecked *unchecked)
{
    json_begin_array(writer, "unchecked");
    for (size_t i = 0; i < unchecked->hosts.count; i++) {
        const char *run = unchecked->runs.items[i];
        json_begin_object(writer, NULL);
        json_put_text(writer, "host", unchecked->hosts.items[i]);
        json_put_text(writer, "run", *run ? run : NULL);
        json_end_object(writer);
    }
    json_end_array(writer);
}

void unchecked_free(struct unchecked *unchecked)
{
    texts_free(&unchecked->hosts);
    texts_free(&unchecked->runs);
}
