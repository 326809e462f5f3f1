#include "bridge/relay/volumes.h"

#include <errno.h>
#include <string.h>

#include "bridge/relay/label.h"
#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

static const struct json *first_setting(const struct json *create, const char *name)
{
    return json_first(label_member(label_member(create, "HostConfig"), name));
}

/* The volume's name in "NAME:PATH[:MODE]" or in a mount, to be freed; NULL for anything else. */
static char *volume_named_by(const struct json *entry)
{
    const char *bind = json_text(entry);
    if (bind && strchr(bind, ':') && !strchr("/.:", bind[0]))
        return text_copy_bytes(bind, strcspn(bind, ":"));
    const char *source = json_text(label_member(entry, "Source"));
    bool is_volume = text_equal(json_text(label_member(entry, "Type")), "volume");
    return is_volume && source && *source ? text_copy(source) : NULL;
}

static const char *const lists[] = {"Mounts", "Binds"};

bool volumes_are_named(const struct json *create)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct json *entry = first_setting(create, lists[i]); entry;
             entry = entry->next) {
            AUTO_FREE char *name = volume_named_by(entry);
            if (name)
                return true;
        }
    }
    return false;
}

static void describe_volume(const struct json *create, const struct json *entry, const char *name,
                            struct buf *out)
{
    const struct json *options = label_member(entry, "VolumeOptions");
    const struct json *driver = label_member(options, "DriverConfig");
    struct json_writer writer = {.out = out};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Name", name);
    json_put_value(&writer, "Driver",
                   json_is(entry, JSON_STRING)
                       ? label_member(label_member(create, "HostConfig"), "VolumeDriver")
                       : label_member(driver, "Name"));
    json_put_value(&writer, "DriverOpts", label_member(driver, "Options"));
    json_put_value(&writer, "Labels", label_member(options, "Labels"));
    json_end_object(&writer);
}

static int create_volume(const struct relay *relay, struct docker_engine *engine,
                         const struct buf *description, struct error *error)
{
    AUTO_JSON *object = NULL;
    AUTO_BUF body = {0};
    AUTO_FREE char *request = label_new_request(relay->run);
    if (json_parse(description->data, description->length, &object, error) < 0 ||
        label_body(description->data, object, relay->run, request, &body, error) < 0 ||
        relay->tell(relay->context, RELAY_CREATING, request, error) < 0)
        return -EINVAL;
    AUTO_CALLS calls = {0};
    struct docker_call *call = docker_calls_add(&calls, "POST", text_copy("/volumes/create"));
    call->body = body.data;
    docker_perform(engine, &calls);
    if (call->status != 0)
        relay->tell(relay->context, RELAY_SETTLED, request, NULL);
    /* Podman refuses one that a parallel request has just made. */
    if (call->problem && !strstr(call->problem, "already exists"))
        return docker_call_failed(engine, call, error);
    return 0;
}

static int create_if_missing(const struct relay *relay, struct docker_engine *engine,
                             const struct json *create, const struct json *entry,
                             struct error *error)
{
    AUTO_FREE char *name = volume_named_by(entry);
    if (!name)
        return 0;
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_inspect(&calls, DOCKER_VOLUME, name);
    const struct json *volume = NULL;
    docker_perform(engine, &calls);
    int result = docker_inspected(engine, call, DOCKER_VOLUME, &volume, error);
    if (result < 0 || volume)
        return result;
    AUTO_BUF description = {0};
    describe_volume(create, entry, name, &description);
    return create_volume(relay, engine, &description, error);
}

int volumes_create_missing(const struct relay *relay, struct docker_engine *engine,
                           const struct json *create, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct json *entry = first_setting(create, lists[i]); entry; entry = entry->next)
            if (create_if_missing(relay, engine, create, entry, error) < 0)
                return -EIO;
    return 0;
}
