#include "bridge/docker/relay/label.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "bridge/docker/objects.h"
#include "helper/base/clock.h"
#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

const struct json *label_member(const struct json *object, const char *name)
{
    const struct json *found = NULL;
    for (const struct json *item = json_first(object); item && item->key; item = item->next)
        if (json_key(item) && strcasecmp(item->key, name) == 0)
            found = item;
    return found;
}

static void copy_member(struct json_writer *writer, const char *source, const struct json *member)
{
    AUTO_FREE char *value = text_copy_bytes(source + member->start, member->end - member->start);
    json_put_key(writer, member->key, member->key_length);
    json_put_raw(writer, NULL, value);
}

int label_body(const char *source, const struct json *object, const char *run, const char *request,
               struct buf *out, struct error *error)
{
    const struct json *labels = label_member(object, "Labels");
    if (!json_is(object, JSON_OBJECT))
        return error_set(error, EINVAL, "it is not a JSON object");
    if (labels && !json_is(labels, JSON_OBJECT) && !json_is(labels, JSON_NULL))
        return error_set(error, EINVAL, "its Labels are not a JSON object");

    struct json_writer writer = {.out = out};
    json_begin_object(&writer, NULL);
    for (const struct json *item = json_first(object); item; item = item->next)
        if (!json_key(item) || strcasecmp(item->key, "Labels") != 0)
            copy_member(&writer, source, item);
    json_begin_object(&writer, "Labels");
    for (const struct json *item = json_first(labels); item; item = item->next)
        if (!text_equal(json_key(item), RUN_LABEL) && !text_equal(json_key(item), REQUEST_LABEL))
            copy_member(&writer, source, item);
    const char *inner = json_text(json_get(labels, REQUEST_LABEL));
    AUTO_FREE char *key = inner && *inner ? text_format(INNER_LABEL_PREFIX "%s", inner) : NULL;
    if (key && !json_get(labels, key))
        json_put_text(&writer, key, "");
    json_put_text(&writer, RUN_LABEL, run);
    json_put_text(&writer, REQUEST_LABEL, request);
    json_end_object(&writer);
    json_end_object(&writer);
    return 0;
}

bool label_names_request(const struct json *object, const char *request)
{
    AUTO_FREE char *key = text_format(INNER_LABEL_PREFIX "%s", request);
    return text_equal(docker_object_label(object, REQUEST_LABEL), request) ||
           docker_object_label(object, key);
}

char *label_new_request(const char *run)
{
    static unsigned count;
    return text_format("%s.%llx.%x.%x", run, (long long)clock_now(), getpid(), count++);
}
