#include "bridge/docker/relay/volumes.h"

#include <errno.h>
#include <string.h>

#include "bridge/docker/mounts.h"
#include "bridge/docker/relay/label.h"
#include "bridge/docker/volume_folder.h"
#include "bridge/docker/volume_mark.h"
#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

int volumes_check_fresh(const struct volumes *volumes, const struct json *create,
                        const char *request, struct error *error)
{
    const char *name = json_text(label_member(create, "Name"));
    if (name && *name && !volume_folder_is_absent(volumes->engine, volumes->root, name))
        return 0;
    return volumes->relay->tell(volumes->relay->context, RELAY_FRESH, request, error) < 0 ? -EIO
                                                                                          : 1;
}

char *volumes_describe_new(const struct docker_engine *engine, const struct json *volume,
                           const char *request)
{
    const char *name = docker_object_id(DOCKER_VOLUME, volume);
    bool is_anonymous = text_equal(request, VOLUMES_NO_REQUEST);
    if (!name || (!is_anonymous &&
                  !(label_names_request(volume, request) && volume_is_self_contained(volume))))
        return NULL;
    AUTO_FREE char *generation = volume_generation(engine, volume);
    return text_format("%s %s %s", request, generation, name);
}

int volumes_tell_new(const struct volumes *volumes, const struct json *volume, const char *request)
{
    AUTO_FREE char *value = volumes_describe_new(volumes->engine, volume, request);
    return value ? volumes->relay->tell(volumes->relay->context, RELAY_NEW_VOLUME, value, NULL) : 0;
}

int volumes_tell_anonymous(const struct volumes *volumes, const struct json *container)
{
    AUTO_TEXTS names = {0};
    AUTO_CALLS calls = {0};
    bool borrows = false;
    int result = docker_anonymous_volumes(volumes->engine, container, &names, &borrows, NULL);
    for (size_t i = 0; i < names.count; i++)
        docker_ask_inspect(&calls, DOCKER_VOLUME, names.items[i]);
    docker_perform(volumes->engine, &calls);
    for (size_t i = 0; i < calls.count && result == 0; i++) {
        const struct json *volume = NULL;
        result = docker_inspected(volumes->engine, calls.items[i], DOCKER_VOLUME, &volume, NULL);
        if (volume)
            result = volumes_tell_new(volumes, volume, VOLUMES_NO_REQUEST);
    }
    return result;
}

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

static int create_volume(const struct volumes *volumes, const struct buf *description,
                         struct error *error)
{
    const struct relay *relay = volumes->relay;
    struct docker_engine *engine = volumes->engine;
    AUTO_JSON *object = NULL;
    AUTO_BUF body = {0};
    AUTO_FREE char *request = label_new_request(relay->run);
    if (json_parse(description->data, description->length, &object, error) < 0 ||
        label_body(description->data, object, relay->run, request, &body, error) < 0)
        return -EINVAL;
    int fresh = volumes_check_fresh(volumes, object, request, error);
    if (fresh < 0 || relay->tell(relay->context, RELAY_CREATING, request, error) < 0)
        return -EIO;
    AUTO_CALLS calls = {0};
    struct docker_call *call = docker_calls_add(&calls, "POST", text_copy("/volumes/create"));
    call->body = body.data;
    docker_perform(engine, &calls);
    if (call->status != 0 && (!fresh || volumes_tell_new(volumes, call->json, request) == 0))
        relay->tell(relay->context, RELAY_SETTLED, request, NULL);
    /* Podman refuses one that a parallel request has just made. */
    if (call->problem && !strstr(call->problem, "already exists"))
        return docker_call_failed(engine, call, error);
    return 0;
}

static int create_if_missing(const struct volumes *volumes, const struct json *create,
                             const struct json *entry, struct error *error)
{
    AUTO_FREE char *name = volume_named_by(entry);
    if (!name)
        return 0;
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_inspect(&calls, DOCKER_VOLUME, name);
    const struct json *volume = NULL;
    docker_perform(volumes->engine, &calls);
    int result = docker_inspected(volumes->engine, call, DOCKER_VOLUME, &volume, error);
    if (result < 0 || volume)
        return result;
    AUTO_BUF description = {0};
    describe_volume(create, entry, name, &description);
    return create_volume(volumes, &description, error);
}

int volumes_create_missing(const struct volumes *volumes, const struct json *create,
                           struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct json *entry = first_setting(create, lists[i]); entry; entry = entry->next)
            if (create_if_missing(volumes, create, entry, error) < 0)
                return -EIO;
    return 0;
}
