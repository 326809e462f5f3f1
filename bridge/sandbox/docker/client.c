#include "bridge/sandbox/docker/client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bridge/docker/dial.h"
#include "bridge/docker/discover.h"

#define GREETING_PATIENCE (15 * SECOND)
#define WORK_PATIENCE (30 * SECOND)

/* An engine asks the registry before it answers a pull. */
#define HEAD_PATIENCE (120 * SECOND)
#define REFUSAL_PATIENCE (5 * SECOND)
#define REFUSAL_LIMIT 16384

void link_close(struct link *link)
{
    docker_calls_free(&link->calls);
    docker_endpoint_free(&link->endpoint);
}

static void store_endpoint(struct sandbox *sandbox, const struct docker_endpoint *endpoint)
{
    sandbox_set(sandbox, "endpoint", endpoint->host);
    sandbox_set(sandbox, "api_version", endpoint->api_version);
    sandbox_set(sandbox, "tls", endpoint->use_tls ? "yes" : NULL);
    sandbox_set(sandbox, "tls_skip_verify", endpoint->tls.skip_verify ? "yes" : NULL);
    sandbox_set(sandbox, "tls_authority", endpoint->tls.authority);
    sandbox_set(sandbox, "tls_certificate", endpoint->tls.certificate);
    sandbox_set(sandbox, "tls_key", endpoint->tls.key);
}

void link_resume(struct link *link, const struct sandbox *sandbox)
{
    const char *host = sandbox_get(sandbox, "endpoint");
    const char *version = sandbox_get(sandbox, "agreed_version");
    link->endpoint = (struct docker_endpoint){
        .host = text_copy(host ? host : DOCKER_DEFAULT_HOST),
        .api_version = text_copy(sandbox_get(sandbox, "api_version")),
        .use_tls = sandbox_get(sandbox, "tls"),
        .tls.skip_verify = sandbox_get(sandbox, "tls_skip_verify"),
        .tls.authority = text_copy(sandbox_get(sandbox, "tls_authority")),
        .tls.certificate = text_copy(sandbox_get(sandbox, "tls_certificate")),
        .tls.key = text_copy(sandbox_get(sandbox, "tls_key")),
    };
    link->engine = (struct docker_engine){
        .endpoint = &link->endpoint, .asks_in_turn = true, .patience = WORK_PATIENCE};
    snprintf(link->engine.api_version, sizeof link->engine.api_version, "%s",
             version ? version : "");
}

const struct docker_call *link_perform(struct link *link)
{
    struct docker_calls last = {link->calls.items + link->calls.count - 1, 1};
    docker_allow(&link->engine, link->engine.patience);
    docker_perform(&link->engine, &last);
    return last.items[0];
}

const struct docker_call *link_call(struct link *link, const char *method, char *path,
                                    const char *body)
{
    docker_calls_add(&link->calls, method, path)->body = body;
    return link_perform(link);
}

static int explain_refusal(const struct link *link, struct raw *raw, struct error *error)
{
    AUTO_BUF text = {0};
    usec_t deadline = clock_after(REFUSAL_PATIENCE);
    while (text.length < REFUSAL_LIMIT && raw_read_body(raw, deadline, &text) > 0)
        continue;
    AUTO_JSON *reply = NULL;
    json_parse(buf_text(&text), text.length, &reply, NULL);
    const char *message = json_text(json_get(reply, "message"));
    if (!message)
        message = buf_text(&text);
    return error_set(error, EIO, "Docker at %s answered %d: %.*s", link->endpoint.host,
                     raw->head.status, (int)strcspn(message, "\r\n"), message);
}

int link_post(const struct link *link, const char *path, const char *header, const char *body,
              struct raw *raw, struct error *error)
{
    int fd = docker_dial(&link->endpoint, error);
    if (fd < 0)
        return fd;
    raw->fd = fd;
    AUTO_FREE char *url = docker_url(&link->engine, path);
    const char *headers[] = {DOCKER_BODY_TYPE, header, NULL};
    struct http_request request = {.method = "POST",
                                   .url = url,
                                   .headers = headers,
                                   .body = body,
                                   .body_length = strlen(body)};
    struct error cause;
    int result = raw_request(raw, &request, clock_after(HEAD_PATIENCE), &cause);
    if (result < 0)
        return error_set(error, -result, "Docker at %s gave no answer: %s", link->endpoint.host,
                         cause.text);
    bool is_granted = raw->head.status == 101 || raw->head.status == 200;
    return is_granted ? 0 : explain_refusal(link, raw, error);
}

int link_check(const struct link *link, const struct docker_call *call, struct error *error)
{
    if (call->status / 100 == 2 || call->status == 304)
        return 0;
    return docker_call_failed(&link->engine, call, error);
}

int link_inspect(struct link *link, enum docker_type type, const char *id,
                 const struct json **object, struct error *error)
{
    *object = NULL;
    docker_ask_inspect(&link->calls, type, id);
    return docker_inspected(&link->engine, link_perform(link), type, object, error);
}

static int greet(struct link *link, const struct sandbox *sandbox, struct error *error)
{
    link_resume(link, sandbox);
    link->engine.patience = GREETING_PATIENCE;
    docker_allow(&link->engine, GREETING_PATIENCE);
    if (docker_connect(&link->engine, error) < 0)
        return -EIO;
    docker_ask_landmark(&link->calls);
    const struct docker_call *call = link_perform(link);
    link->landmark = docker_landmark(&link->engine, call);
    link->engine.patience = WORK_PATIENCE;
    return call->status ? 0 : docker_call_failed(&link->engine, call, error);
}

static int identify(struct link *link, char **identity, struct error *error)
{
    docker_ask_identity(&link->calls);
    const struct docker_call *call = link_perform(link);
    link->info = call->json;
    return docker_identity(&link->engine, call, identity, error);
}

int link_open(struct link *link, const struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *identity = NULL;
    if (greet(link, sandbox, error) < 0)
        return -EIO;
    if (link->landmark && text_equal(link->landmark, sandbox_get(sandbox, "landmark")))
        return 0;
    if (identify(link, &identity, error) < 0)
        return -EIO;
    if (text_equal(identity, sandbox_get(sandbox, "engine")))
        return 0;
    return error_set(error, ESTALE,
                     "the engine at %s is not the one that the sandbox was made on (start that "
                     "one there again)",
                     link->endpoint.host);
}

int link_choose(struct link *link, struct sandbox *sandbox, struct error *error)
{
    AUTO_ENDPOINT found = {0};
    if (!sandbox->engine && docker_discover(&found, error) < 0)
        return -EINVAL;
    struct sandbox trial = {0};
    store_endpoint(&trial, sandbox->engine ? sandbox->engine : &found);
    AUTO_FREE char *identity = NULL;
    int result = greet(link, &trial, error);
    texts_free(&trial.handle);
    const struct sandbox_settings *settings = sandbox->settings;
    bool is_brief = link->landmark && sandbox->role == SANDBOX_OWN && !settings->memory &&
                    !settings->cpus && !settings->cpuset && !settings->pids;
    if (result < 0 || (!is_brief && identify(link, &identity, error) < 0))
        return -EIO;
    const char *before = sandbox_get(sandbox, "engine");
    if (before && !text_equal(before, identity))
        return error_set(error, EEXIST,
                         "what is kept under that key is on another engine, at %s (use that "
                         "engine, or another key)",
                         sandbox_get(sandbox, "endpoint"));
    store_endpoint(sandbox, &link->endpoint);
    sandbox_set(sandbox, "engine", identity);
    sandbox_set(sandbox, "landmark", link->landmark);
    sandbox_set(sandbox, "podman", link->engine.is_podman ? "yes" : NULL);
    sandbox_set(sandbox, "agreed_version", link->engine.api_version);
    return 0;
}

bool link_owns(const struct sandbox *sandbox, const struct json *object)
{
    AUTO_FREE char *label = text_format(SANDBOX_LABEL "=%s", sandbox->name);
    return object && docker_object_has_label(object, label);
}

void link_command(const struct sandbox *sandbox, struct buf *out)
{
    AUTO_LINK link = {0};
    link_resume(&link, sandbox);
    docker_endpoint_command(&link.endpoint, out);
}
