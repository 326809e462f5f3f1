#include "bridge/docker/relay/watch.h"

#include <errno.h>
#include <string.h>

#include "bridge/docker/relay/exec.h"
#include "bridge/docker/relay/label.h"
#include "bridge/docker/relay/socket_mounts.h"
#include "bridge/docker/relay/volumes.h"
#include "helper/base/quote.h"

#define ENGINE_TIMEOUT (60 * SECOND)
#define KEPT_OF_A_REPLY 65536
#define LONGEST_BUILD_LINE 1024
#define SHORT_ID 12

enum {
    BAD_REQUEST = -400,
    INTERNAL_ERROR = -500,
    NOT_IMPLEMENTED = -501,
    BAD_GATEWAY = -502,
};

static int tell(const struct watch *watch, enum relay_news news, const char *value,
                struct error *error)
{
    return watch->relay->tell(watch->relay->context, news, value, error) < 0 ? INTERNAL_ERROR : 0;
}

static int reach_engine(struct watch *watch, struct error *error)
{
    watch->engine.endpoint = watch->relay->endpoint;
    docker_allow(&watch->engine, ENGINE_TIMEOUT);
    watch->connected = watch->connected || docker_connect(&watch->engine, error) == 0;
    return watch->connected ? 0 : BAD_GATEWAY;
}

/* `*container` lives in `calls`, and is NULL if there is none. */
static int inspect(struct watch *watch, const char *id, struct docker_calls *calls,
                   const struct json **container)
{
    if (reach_engine(watch, NULL) < 0)
        return -EIO;
    const struct docker_call *call = docker_ask_inspect(calls, DOCKER_CONTAINER, id);
    docker_perform(&watch->engine, calls);
    return docker_inspected(&watch->engine, call, DOCKER_CONTAINER, container, NULL);
}

static struct volumes volumes_of(struct watch *watch)
{
    return (struct volumes){watch->relay, &watch->engine, &watch->engine_root};
}

/* A build step can print such a line too, so the engine is asked whether the container is new and
 * was made as the builder makes them: from an image's id. */
static void on_build_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct watch *watch = context;
    AUTO_JSON *message = NULL;
    if (status != LINE_OK || !strstr(bytes, "Running in") ||
        json_parse(bytes, length, &message, NULL) < 0)
        return;
    const char *text = json_text(json_get(message, "stream"));
    const char *rest = text ? text_after(text, " ---> Running in ") : NULL;
    if (!rest || strspn(rest, "0123456789abcdef") != SHORT_ID || !text_equal(rest + SHORT_ID, "\n"))
        return;

    AUTO_FREE char *prefix = text_copy_bytes(rest, SHORT_ID);
    AUTO_CALLS calls = {0};
    const struct json *container = NULL;
    watch->in_doubt |= inspect(watch, prefix, &calls, &container) < 0;
    const char *id = container ? docker_object_id(DOCKER_CONTAINER, container) : NULL;
    const char *image = json_text(json_get(json_get(container, "Config"), "Image"));
    if (id && text_after(id, prefix) && !texts_contain(&watch->before, id) && image &&
        (!*image || text_after(image, "sha256:")))
        watch->in_doubt |= tell(watch, RELAY_CONTAINER, id, NULL) < 0;
}

static int begin_pending(struct watch *watch, enum relay_news news, char *request,
                         struct error *error)
{
    watch->in_doubt = false;
    int result = tell(watch, news, request, error);
    watch->pending = result < 0 ? NULL : text_copy(request);
    return result;
}

static int begin_build(struct watch *watch, struct error *error)
{
    if (reach_engine(watch, error) < 0)
        return BAD_GATEWAY;
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_list(&calls, DOCKER_CONTAINER, NULL, NULL);
    const struct json *container = NULL;
    docker_perform(&watch->engine, &calls);
    if (docker_listed(&watch->engine, call, DOCKER_CONTAINER, &container, error) < 0)
        return BAD_GATEWAY;
    for (; container; container = container->next)
        texts_add(&watch->before, docker_object_id(DOCKER_CONTAINER, container));
    watch->output =
        (struct lines){.limit = LONGEST_BUILD_LINE, .handler = on_build_line, .context = watch};
    AUTO_FREE char *request = label_new_request(watch->relay->run);
    return begin_pending(watch, RELAY_BUILDING, request, error);
}

/* An image would hand the label on to every container made from it, a stranger's too. */
static char *without_labels(const char *target)
{
    AUTO_BUF parameter = {0};
    buf_add_text(&parameter, "changes=");
    quote_url(&parameter, "LABEL " RUN_LABEL "=\"\" " REQUEST_LABEL "=\"\"");
    return route_add_parameter(target, parameter.data);
}

int watch_request(struct watch *watch, const char *method, const char *old_target, char **target,
                  struct error *error)
{
    route_find(&watch->route, method, old_target);
    switch (watch->route.type) {
    case ROUTE_FOREIGN_CREATE:
        return error_set(error, -NOT_IMPLEMENTED,
                         "--docker cannot label what Podman's own API creates (use the "
                         "Docker-compatible one)");
    case ROUTE_EXEC_START:
        if (reach_engine(watch, error) < 0 ||
            exec_note_start(watch->relay, &watch->engine, watch->route.exec, error) < 0)
            return BAD_GATEWAY;
        return 0;
    case ROUTE_BUILDKIT:
        if (buildkit_begin(&watch->buildkit, watch->relay, watch->route.is_grpc, error) < 0)
            return INTERNAL_ERROR;
        return 0;
    case ROUTE_COMMIT:
        *target = without_labels(old_target);
        return 0;
    case ROUTE_BUILD:
        /* A quiet build does not name its containers, so the engine must remove them itself. */
        *target = watch->route.is_quiet ? route_add_parameter(old_target, "forcerm=1") : NULL;
        return begin_build(watch, error);
    default:
        return 0;
    }
}

static int prepare_volumes(struct watch *watch, const struct json *create, const char *request,
                           struct error *error)
{
    struct volumes volumes = volumes_of(watch);
    bool is_volume = watch->route.creates == DOCKER_VOLUME;
    if (!is_volume && !(watch->route.creates == DOCKER_CONTAINER && volumes_are_named(create)))
        return 0;
    if (reach_engine(watch, error) < 0)
        return -EIO;
    if (!is_volume)
        return volumes_create_missing(&volumes, create, error);
    int result = volumes_check_fresh(&volumes, create, request, error);
    watch->is_fresh = result > 0;
    return result;
}

int watch_create(struct watch *watch, const struct buf *body, struct buf *labelled,
                 struct error *error)
{
    AUTO_JSON *object = NULL;
    AUTO_FREE char *request = label_new_request(watch->relay->run);
    if (json_parse(buf_text(body), body->length, &object, error) < 0 ||
        label_body(body->data, object, watch->relay->run, request, labelled, error) < 0)
        return error_set(error, -BAD_REQUEST, "the request's body cannot be labelled: %s",
                         error->text);
    if (prepare_volumes(watch, object, request, error) < 0)
        return BAD_GATEWAY;
    if (watch->route.creates == DOCKER_CONTAINER)
        relay_rewrite_socket_mounts(watch->relay, labelled);
    return begin_pending(watch, RELAY_CREATING, request, error);
}

void watch_reply(struct watch *watch, const char *bytes, size_t length)
{
    if (watch->route.type == ROUTE_BUILD)
        lines_feed(&watch->output, bytes, length);
    else if (watch->reply.length + length <= KEPT_OF_A_REPLY)
        buf_add(&watch->reply, bytes, length);
}

/* Returns whether all that the create made has been written down. */
static bool tell_of_created(struct watch *watch)
{
    AUTO_JSON *reply = NULL;
    struct volumes volumes = volumes_of(watch);
    json_parse(buf_text(&watch->reply), watch->reply.length, &reply, NULL);
    const char *id = docker_object_id(watch->route.creates, reply);
    if (!id)
        return false;
    if (watch->route.creates == DOCKER_VOLUME)
        return !watch->is_fresh || volumes_tell_new(&volumes, reply, watch->pending) == 0;

    /* Later, the container may be gone, and the names that it borrowed from may have moved. */
    AUTO_CALLS calls = {0};
    const struct json *container = NULL;
    if (watch->route.creates == DOCKER_CONTAINER &&
        (inspect(watch, id, &calls, &container) < 0 ||
         (container && volumes_tell_anonymous(&volumes, container) < 0)))
        return false;
    const struct relay *relay = watch->relay;
    if (container && relay->tell_exposed &&
        relay_socket_is_exposed(relay, &watch->engine, container) &&
        relay->tell_exposed(relay, id) < 0)
        return false;
    return tell(watch, RELAY_MADE, id, NULL) == 0;
}

void watch_finish(struct watch *watch, int status)
{
    bool is_create = watch->pending && watch->route.type == ROUTE_CREATE;
    if (is_create && status / 100 == 2)
        watch->in_doubt = !tell_of_created(watch);
    /* These come from a proxy that gave up on the engine, which may yet carry the request out. */
    if (is_create && (status == 502 || status == 504))
        watch->in_doubt = true;
    if (watch->pending && !watch->in_doubt)
        tell(watch, RELAY_SETTLED, watch->pending, NULL);
    if (status != 502 && status != 504)
        buildkit_settle(&watch->buildkit, watch->relay);
    watch_free(watch);
}

void watch_free(struct watch *watch)
{
    buildkit_hang_up(&watch->buildkit, watch->relay);
    text_replace(&watch->pending, NULL);
    route_free(&watch->route);
    buf_free(&watch->reply);
    lines_free(&watch->output);
    texts_free(&watch->before);
}

void watch_close(struct watch *watch)
{
    watch_free(watch);
    text_replace(&watch->engine_root, NULL);
}
