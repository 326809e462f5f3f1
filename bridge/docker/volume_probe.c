#include "bridge/docker/volume_probe.h"

#include <errno.h>
#include <string.h>

#include "bridge/docker/relay/label.h"
#include "bridge/docker/transport.h"
#include "helper/base/base64.h"
#include "helper/base/file.h"
#include "helper/base/json_writer.h"
#include "helper/base/quote.h"

#define TARGET "/custody-volumes"
#define FIRST_API_WITH_PLAIN_BINDS "1.40"
#define TAR_BLOCK ((size_t)512)
#define TAR_TYPE_OFFSET 156

/* Docker makes a container from no image at all. Podman needs one, and any will do. */
static char *choose_image(struct docker_engine *engine)
{
    if (!engine->is_podman)
        return NULL;
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_calls_add(&calls, "GET", text_copy("/images/json"));
    docker_perform(engine, &calls);
    return text_copy(json_text(json_get(json_first(call->json), "Id")));
}

static void put_mount(struct json_writer *writer, const struct docker_engine *engine,
                      const char *source)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "Type", "bind");
    json_put_text(writer, "Source", source);
    json_put_text(writer, "Target", TARGET);
    json_put_bool(writer, "ReadOnly", true);
    /* A tmpfs volume that is in use would hide its folder. */
    if (strverscmp(engine->api_version, FIRST_API_WITH_PLAIN_BINDS) >= 0)
        json_put_raw(writer, "BindOptions", "{\"NonRecursive\":true}");
    json_end_object(writer);
}

static char *describe_container(const struct volume_probe *probe, const char *source)
{
    AUTO_FREE char *image = choose_image(probe->engine);
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Image", image ? image : "");
    json_put_raw(&writer, "Cmd", "[\"never-started\"]");
    json_begin_object(&writer, "Labels");
    json_put_text(&writer, RUN_LABEL, probe->run);
    json_end_object(&writer);
    json_begin_object(&writer, "HostConfig");
    json_put_text(&writer, "NetworkMode", "none");
    json_begin_array(&writer, "Mounts");
    put_mount(&writer, probe->engine, source);
    json_end_array(&writer);
    json_end_object(&writer);
    json_end_object(&writer);
    return buf_take(&body);
}

static bool remove_container(struct docker_engine *engine, const char *id)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_remove(&calls, DOCKER_CONTAINER, id, true);
    docker_perform(engine, &calls);
    return !call->problem || call->status == 404;
}

static void make_container(struct volume_probe *probe, const char *mount_point)
{
    AUTO_FREE char *folder = path_parent(mount_point);
    AUTO_FREE char *source = path_parent(folder);
    AUTO_FREE char *body = describe_container(probe, source);
    AUTO_FREE char *name = text_format("custody-probe-%s", probe->run);
    /* A release that was killed may have left one. */
    remove_container(probe->engine, name);

    AUTO_CALLS calls = {0};
    struct docker_call *call =
        docker_calls_add(&calls, "POST", text_format("/containers/create?name=%s", name));
    call->body = body;
    docker_perform(probe->engine, &calls);
    const char *id = json_text(json_get(call->json, "Id"));
    struct error error;
    if (!call->problem && id && docker_name_is_possible(id)) {
        probe->container = text_copy(id);
    } else {
        docker_call_failed(probe->engine, call, &error);
        probe->problem = text_copy(error.text);
    }
}

/* A longer reply than that for an empty folder is cut off. */
static struct http_exchange ask_archive(const struct volume_probe *probe, const char *method,
                                        const struct json *volume, const char *inside)
{
    AUTO_FREE char *file =
        text_format(TARGET "/%s%s", docker_object_id(DOCKER_VOLUME, volume), inside);
    AUTO_BUF path = {0};
    buf_format(&path, "/containers/%s/archive?path=", probe->container);
    quote_url(&path, file);
    AUTO_FREE char *url = docker_url(probe->engine, path.data);
    struct http_exchange exchange = {
        .request = {.method = method, .url = url, .reply_limit = 8 * TAR_BLOCK}};
    struct http_batch batch = {
        .exchanges = &exchange, .count = 1, .deadline = probe->engine->deadline};
    docker_transport(probe->engine->endpoint, &batch);
    if (exchange.status == 200)
        docker_allow(probe->engine, probe->engine->timeout);
    exchange.request = (struct http_request){0};
    return exchange;
}

static usec_t changed_at(const struct volume_probe *probe, const struct json *volume,
                         const char *inside)
{
    struct http_exchange exchange = ask_archive(probe, "HEAD", volume, inside);
    AUTO_FREE char *header = http_header(&exchange, "X-Docker-Container-Path-Stat");
    http_exchange_free(&exchange);
    AUTO_BUF text = {0};
    AUTO_JSON *status = NULL;
    if (header && base64_decode(&text, header, strlen(header)))
        json_parse(buf_text(&text), text.length, &status, NULL);
    const char *time = json_text(json_get(status, "mtime"));
    return time ? docker_parse_time(time) : -1;
}

int volume_probe_times(struct volume_probe *probe, const struct json *volume, usec_t *folder,
                       usec_t *data, struct error *error)
{
    const char *mount_point = json_text(json_get(volume, "Mountpoint"));
    if (!mount_point || *mount_point != '/')
        return error_set(error, EPROTO, "the engine does not say where it is");
    if (!probe->container && !probe->problem)
        make_container(probe, mount_point);
    if (probe->problem)
        return error_set(error, EIO, "%s", probe->problem);
    *folder = changed_at(probe, volume, "");
    *data = changed_at(probe, volume, "/_data");
    if (*folder < 0 || *data < 0)
        return error_set(error, EIO, "the engine does not show %s", mount_point);
    return 0;
}

/* The archive of an empty folder has its header, perhaps after an extended one of two blocks, and
 * two blocks to end. */
bool volume_probe_is_empty(const struct volume_probe *probe, const struct json *volume)
{
    struct http_exchange exchange = ask_archive(probe, "GET", volume, "/_data");
    const struct buf *tar = &exchange.body;
    bool is_empty = exchange.result == 0 && exchange.status == 200 &&
                    (tar->length == 3 * TAR_BLOCK ||
                     (tar->length == 5 * TAR_BLOCK && tar->data[TAR_TYPE_OFFSET] == 'x'));
    http_exchange_free(&exchange);
    return is_empty;
}

char *volume_probe_close(struct volume_probe *probe)
{
    text_replace(&probe->problem, NULL);
    if (probe->container && remove_container(probe->engine, probe->container))
        text_replace(&probe->container, NULL);
    return probe->container;
}
