#include "bridge/docker/objects.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "helper/base/json_writer.h"
#include "helper/base/quote.h"
#include "helper/base/texts.h"
#include "helper/base/utf8.h"

#define LIST_LIMIT (32 << 20)

static const struct {
    const char *name;
    const char *id_key;
    const char *list_path;
    const char *inspect_suffix;
} types[DOCKER_TYPES] = {
    [DOCKER_CONTAINER] = {"container", "Id", "/containers/json?all=1", "/json"},
    [DOCKER_NETWORK] = {"network", "Id", "/networks", ""},
    [DOCKER_VOLUME] = {"volume", "Name", "/volumes", ""},
};

const char *docker_type_name(enum docker_type type)
{
    return types[type].name;
}

enum docker_type docker_type_named(const char *name)
{
    enum docker_type type = 0;
    while (type < DOCKER_TYPES && !text_equal(name, types[type].name))
        type++;
    return type;
}

struct docker_call *docker_ask_list(struct docker_calls *calls, enum docker_type type,
                                    const char *filter, const char *value)
{
    struct buf path = {0};
    buf_add_text(&path, types[type].list_path);
    if (value) {
        AUTO_BUF filters = {0};
        struct json_writer writer = {.out = &filters};
        json_begin_object(&writer, NULL);
        json_begin_array(&writer, filter);
        json_put_text(&writer, NULL, value);
        json_end_array(&writer);
        json_end_object(&writer);
        buf_format(&path, "%cfilters=", strchr(types[type].list_path, '?') ? '&' : '?');
        quote_url(&path, buf_text(&filters));
    }
    struct docker_call *call = docker_calls_add(calls, "GET", buf_take(&path));
    call->reply_limit = LIST_LIMIT;
    return call;
}

/* An id goes into paths and commands. A volume plugin is free in its choice of names. */
static bool has_usable_id(enum docker_type type, const struct json *object)
{
    const char *id = docker_object_id(type, object);
    if (!id || !*id)
        return false;
    return type == DOCKER_VOLUME ? !strchr(id, '\n') : docker_name_is_possible(id);
}

int docker_listed(const struct docker_engine *engine, const struct docker_call *call,
                  enum docker_type type, const struct json **first, struct error *error)
{
    const struct json *list = type == DOCKER_VOLUME ? json_get(call->json, "Volumes") : call->json;
    bool valid = json_is(list, JSON_ARRAY) || (type == DOCKER_VOLUME && json_is(list, JSON_NULL));
    for (const struct json *object = json_first(list); object && valid; object = object->next)
        valid = has_usable_id(type, object);
    if (call->status != 200 || !valid)
        return docker_call_failed(engine, call, error);
    *first = json_first(list);
    return 0;
}

static char *object_path(enum docker_type type, const char *id, const char *suffix)
{
    struct buf path = {0};
    buf_format(&path, "/%ss/", types[type].name);
    quote_url(&path, id);
    buf_add_text(&path, suffix);
    return buf_take(&path);
}

struct docker_call *docker_ask_inspect(struct docker_calls *calls, enum docker_type type,
                                       const char *id)
{
    return docker_calls_add(calls, "GET", object_path(type, id, types[type].inspect_suffix));
}

int docker_inspected(const struct docker_engine *engine, const struct docker_call *call,
                     enum docker_type type, const struct json **object, struct error *error)
{
    if (call->status != 404 && (call->status != 200 || !has_usable_id(type, call->json)))
        return docker_call_failed(engine, call, error);
    *object = call->status == 404 ? NULL : call->json;
    return 0;
}

struct docker_call *docker_ask_remove(struct docker_calls *calls, enum docker_type type,
                                      const char *id, bool with_volumes)
{
    /* Never `force` for the others: on Podman that removes whichever containers use them. */
    const char *query = type != DOCKER_CONTAINER ? "" : with_volumes ? "?force=1&v=1" : "?force=1";
    return docker_calls_add(calls, "DELETE", object_path(type, id, query));
}

bool docker_removal_in_progress(const struct docker_call *call)
{
    return call->status == 409 && strstr(call->problem, "in progress");
}

const char *docker_object_id(enum docker_type type, const struct json *object)
{
    return json_text(json_get(object, types[type].id_key));
}

static const char *without_slash(const char *name)
{
    return name && *name == '/' ? name + 1 : name;
}

const char *docker_object_name(const struct json *object)
{
    /* A listed container also has a /PARENT/ALIAS for each link to it. */
    for (const struct json *item = json_first(json_get(object, "Names")); item; item = item->next) {
        const char *name = without_slash(json_text(item));
        if (name && !strchr(name, '/'))
            return name;
    }
    return without_slash(json_text(json_get(object, "Name")));
}

const char *docker_container_image(const struct json *container)
{
    /* At the top of an inspection there is only the image's id. */
    const char *name = json_text(json_get(json_get(container, "Config"), "Image"));
    return name ? name : json_text(json_get(container, "Image"));
}

const char *docker_container_state(const struct json *container)
{
    const struct json *state = json_get(container, "State");
    return json_text(json_is(state, JSON_OBJECT) ? json_get(state, "Status") : state);
}

bool docker_object_has_label(const struct json *object, const char *label)
{
    size_t key_length = strcspn(label, "=");
    AUTO_FREE char *key = text_copy_bytes(label, key_length);
    return label[key_length] &&
           text_equal(docker_object_label(object, key), label + key_length + 1);
}

bool docker_name_is_possible(const char *name)
{
    return strspn(name, ASCII_ALPHANUMERIC) > 0 && !name[strspn(name, ASCII_ALPHANUMERIC "_.-")];
}

bool docker_name_is_generated(const char *name)
{
    return strspn(name, "0123456789abcdef") == 64 && !name[64];
}

usec_t docker_parse_time(const char *text)
{
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return -1;
    usec_t fraction = 0;
    rest += *rest == '.';
    for (usec_t unit = SECOND / 10; isdigit((unsigned char)*rest); unit /= 10)
        fraction += (*rest++ - '0') * unit;
    if (!strptime(rest, "%z", &parts))
        return -1;
    long offset = parts.tm_gmtoff;
    return (timegm(&parts) - offset) * SECOND + fraction;
}

const char *docker_object_label(const struct json *object, const char *key)
{
    const struct json *labels = json_get(object, "Labels");
    if (!labels)
        labels = json_get(json_get(object, "Config"), "Labels");
    return json_text(json_get(labels, key));
}
