#include "bridge/docker/engine.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bridge/docker/transport.h"
#include "bridge/docker/version.h"
#include "helper/base/texts.h"

#define DEFAULT_REPLY_LIMIT (4 << 20)
#define NOT_AN_ENGINE "check that this address is a Docker engine's"

void docker_calls_free(struct docker_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        free(calls->items[i]->path);
        json_free(calls->items[i]->json);
        free(calls->items[i]->problem);
        free(calls->items[i]);
    }
    free(calls->items);
    *calls = (struct docker_calls){0};
}

struct docker_call *docker_calls_add(struct docker_calls *calls, const char *method, char *path)
{
    struct docker_call *call = memory_new(sizeof *call);
    call->method = method;
    call->path = path;
    call->reply_limit = DEFAULT_REPLY_LIMIT;
    calls->items = memory_grow(calls->items, calls->count, sizeof(struct docker_call *));
    return calls->items[calls->count++] = call;
}

void docker_allow(struct docker_engine *engine, usec_t timeout)
{
    engine->timeout = timeout;
    engine->deadline = clock_after(timeout);
}

bool docker_stalled(const struct docker_engine *engine)
{
    return clock_now() >= engine->deadline;
}

static const char *advice_for(const struct docker_endpoint *endpoint, int result)
{
    if (docker_endpoint_is_ssh(endpoint) && result != -ELIBACC && result != -ELIBBAD)
        return "check that ssh logs in there without asking anything, and can run `docker version`";
    switch (-result) {
    case EACCES:
    case EPERM:
        return "add yourself to the docker group, or set DOCKER_HOST";
    case ETIMEDOUT:
        return "see whether the engine is overloaded or stuck";
    case ELIBACC:
    case ELIBBAD:
        return "Docker is reached through libcurl";
    case EPROTO:
    case EFBIG:
        return endpoint->use_tls ? "check the address and the TLS certificates" : NOT_AN_ENGINE;
    default:
        return "start the engine, or set DOCKER_HOST";
    }
}

static char *describe_silence(const struct docker_engine *engine,
                              const struct http_exchange *exchange)
{
    return text_format("cannot reach Docker at %s: %s (%s)", engine->endpoint->host,
                       exchange->problem.text, advice_for(engine->endpoint, exchange->result));
}

/* An engine explains itself in JSON, and whatever stands in front of it in a line of text. */
static char *describe_refusal(const struct docker_engine *engine, const char *path,
                              const struct http_exchange *exchange, const struct json *body)
{
    const char *message = json_text(json_get(body, "message"));
    if (!message)
        message = buf_text(&exchange->body);
    struct error bounded;
    error_set(&bounded, EIO, "Docker at %s answered %d to %s %.*s: %.*s", engine->endpoint->host,
              exchange->status, exchange->request.method, (int)strcspn(path, "?"), path,
              (int)strcspn(message, "\r\n"), message);
    return text_format("%s%s", bounded.text, *message ? "" : "no reason given");
}

static int agree_on_version(struct docker_engine *engine, const struct http_exchange *ping,
                            struct error *error)
{
    AUTO_FREE char *offered = http_header(ping, "Api-Version");
    AUTO_FREE char *libpod = http_header(ping, "Libpod-Api-Version");
    const char *version = engine->endpoint->api_version;
    if (!version)
        version = offered ? docker_version_agree(offered) : "";
    if (!version)
        return error_set(error, EPROTO, "Docker at %s offers a nonsensical API version (%s)",
                         engine->endpoint->host, NOT_AN_ENGINE);
    snprintf(engine->api_version, sizeof engine->api_version, "%s", version);
    engine->is_podman = libpod != NULL;
    docker_allow(engine, engine->timeout);
    return 0;
}

int docker_connect(struct docker_engine *engine, struct error *error)
{
    AUTO_FREE char *url = docker_endpoint_url(engine->endpoint, "/_ping");
    struct http_exchange ping = {.request = {.method = "GET", .url = url, .reply_limit = 65536}};
    AUTO_FREE char *problem = NULL;
    struct http_batch batch = {.exchanges = &ping, .count = 1, .deadline = engine->deadline};
    docker_transport(engine->endpoint, &batch);
    int result = ping.result;
    if (result < 0)
        problem = describe_silence(engine, &ping);
    else if (ping.status != 200)
        problem = describe_refusal(engine, "/_ping", &ping, NULL);
    result = problem ? error_set(error, result < 0 ? -result : EPROTO, "%s", problem)
                     : agree_on_version(engine, &ping, error);
    http_exchange_free(&ping);
    return result;
}

struct performance {
    struct docker_engine *engine;
    struct docker_calls *calls;
};

/* Returns whether the reply counts as progress. */
static bool take_reply(const struct docker_engine *engine, struct docker_call *call,
                       const struct http_exchange *exchange)
{
    if (exchange->result < 0) {
        call->problem = describe_silence(engine, exchange);
        return false;
    }
    struct error ignored;
    const struct buf *body = &exchange->body;
    bool well_formed =
        body->length == 0 || json_parse(body->data, body->length, &call->json, &ignored) == 0;
    call->status = exchange->status;
    call->has_body = body->length > 0;
    if (call->status / 100 != 2)
        call->problem = describe_refusal(engine, call->path, exchange, call->json);
    return well_formed && (call->status / 100 == 2 || call->status == 404);
}

static void on_finished(struct http_batch *batch, size_t index)
{
    struct performance *performance = batch->context;
    struct docker_engine *engine = performance->engine;
    if (take_reply(engine, performance->calls->items[index], &batch->exchanges[index]))
        docker_allow(engine, engine->timeout);
    batch->deadline = engine->deadline;
    http_exchange_free(&batch->exchanges[index]);
}

static struct http_request request_for(const struct docker_call *call, const char *url)
{
    static const char *const json_headers[] = {DOCKER_BODY_TYPE, NULL};
    return (struct http_request){
        .method = call->method,
        .url = url,
        .headers = call->body ? json_headers : NULL,
        .body = call->body,
        .body_length = call->body ? strlen(call->body) : 0,
        .reply_limit = call->reply_limit,
    };
}

char *docker_url(const struct docker_engine *engine, const char *path)
{
    AUTO_FREE char *versioned =
        text_format("%s%s%s", engine->api_version[0] ? "/v" : "", engine->api_version, path);
    return docker_endpoint_url(engine->endpoint, versioned);
}

void docker_perform(struct docker_engine *engine, struct docker_calls *calls)
{
    if (calls->count == 0)
        return;
    AUTO_TEXTS urls = {0};
    AUTO_FREE struct http_exchange *exchanges = memory_new(calls->count * sizeof *exchanges);
    for (size_t i = 0; i < calls->count; i++) {
        const struct docker_call *call = calls->items[i];
        texts_adopt(&urls, docker_url(engine, call->path));
        exchanges[i].request = request_for(call, urls.items[i]);
    }
    struct http_batch batch = {
        .exchanges = exchanges,
        .count = calls->count,
        .deadline = engine->deadline,
        .finished = on_finished,
        .context = &(struct performance){engine, calls},
    };
    docker_transport(engine->endpoint, &batch);
}

int docker_call_failed(const struct docker_engine *engine, const struct docker_call *call,
                       struct error *error)
{
    if (call->problem)
        return error_set(error, EIO, "%s", call->problem);
    return error_set(error, EPROTO, "Docker at %s answered %s %.*s with nonsense (%s)",
                     engine->endpoint->host, call->method, (int)strcspn(call->path, "?"),
                     call->path, NOT_AN_ENGINE);
}

struct docker_call *docker_ask_identity(struct docker_calls *calls)
{
    return docker_calls_add(calls, "GET", text_copy("/info"));
}

int docker_identity(const struct docker_engine *engine, const struct docker_call *call,
                    char **identity, struct error *error)
{
    /* Proxies that guard an engine's socket often withhold this route. */
    bool withheld = call->status == 403 || call->status == 404;
    if (!withheld && (call->status != 200 || !json_is(call->json, JSON_OBJECT)))
        return docker_call_failed(engine, call, error);
    const char *id = json_text(json_get(call->json, "ID"));
    const char *host = json_text(json_get(call->json, "Name"));
    const char *store = json_text(json_get(call->json, "DockerRootDir"));
    /* Podman makes up a new ID for every request. */
    if (id && *id && !engine->is_podman)
        *identity = text_copy(id);
    else
        *identity = text_format("%s:%s", host ? host : "unnamed", store ? store : "");
    return 0;
}

struct docker_call *docker_ask_fingerprint(struct docker_calls *calls)
{
    return docker_calls_add(calls, "GET", text_copy("/networks/none"));
}

/* Podman derives a network's id from its name. */
const char *docker_fingerprint(const struct docker_engine *engine, const struct docker_call *call)
{
    const char *id = json_text(json_get(call->json, "Id"));
    bool is_predefined = text_equal(json_text(json_get(call->json, "Driver")), "null");
    return call->status == 200 && is_predefined && !engine->is_podman && id && *id ? id : NULL;
}
