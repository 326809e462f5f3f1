#include "bridge/sandbox/docker/client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bridge/docker/dial.h"
#include "bridge/docker/discover.h"

#define GREETING_TIMEOUT (15 * SECOND)
#define WORK_TIMEOUT (30 * SECOND)

/* An engine asks the registry before it answers a pull. */
#define HEAD_TIMEOUT (120 * SECOND)
#define REFUSAL_TIMEOUT (5 * SECOND)
#define REFUSAL_LIMIT 16384

void docker_client_close(struct docker_client *client)
{
    docker_calls_free(&client->calls);
    docker_endpoint_free(&client->endpoint);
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

void docker_client_resume(struct docker_client *client, const struct sandbox *sandbox)
{
    const char *host = sandbox_get(sandbox, "endpoint");
    const char *version = sandbox_get(sandbox, "agreed_version");
    client->endpoint = (struct docker_endpoint){
        .host = text_copy(host ? host : DOCKER_DEFAULT_HOST),
        .api_version = text_copy(sandbox_get(sandbox, "api_version")),
        .use_tls = sandbox_get(sandbox, "tls"),
        .tls.skip_verify = sandbox_get(sandbox, "tls_skip_verify"),
        .tls.authority = text_copy(sandbox_get(sandbox, "tls_authority")),
        .tls.certificate = text_copy(sandbox_get(sandbox, "tls_certificate")),
        .tls.key = text_copy(sandbox_get(sandbox, "tls_key")),
    };
    client->engine = (struct docker_engine){.endpoint = &client->endpoint, .timeout = WORK_TIMEOUT};
    snprintf(client->engine.api_version, sizeof client->engine.api_version, "%s",
             version ? version : "");
}

const struct docker_call *docker_client_perform(struct docker_client *client)
{
    struct docker_calls last = {client->calls.items + client->calls.count - 1, 1};
    docker_allow(&client->engine, client->engine.timeout);
    docker_perform(&client->engine, &last);
    return last.items[0];
}

const struct docker_call *docker_client_call(struct docker_client *client, const char *method,
                                             char *path, const char *body)
{
    docker_calls_add(&client->calls, method, path)->body = body;
    return docker_client_perform(client);
}

static int explain_refusal(const struct docker_client *client, struct raw *raw, struct error *error)
{
    AUTO_BUF text = {0};
    usec_t deadline = clock_after(REFUSAL_TIMEOUT);
    while (text.length < REFUSAL_LIMIT && raw_read_body(raw, deadline, &text) > 0)
        continue;
    AUTO_JSON *reply = NULL;
    json_parse(buf_text(&text), text.length, &reply, NULL);
    const char *message = json_text(json_get(reply, "message"));
    if (!message)
        message = buf_text(&text);
    return error_set(error, EIO, "Docker at %s answered %d: %.*s", client->endpoint.host,
                     raw->head.status, (int)strcspn(message, "\r\n"), message);
}

int docker_client_post(const struct docker_client *client, const char *path, const char *header,
                       const char *body, struct raw *raw, struct error *error)
{
    int fd = raw->fd >= 0 ? raw->fd : docker_dial(&client->endpoint, error);
    if (fd < 0)
        return fd;
    raw->fd = fd;
    AUTO_FREE char *url = docker_url(&client->engine, path);
    const char *headers[] = {DOCKER_BODY_TYPE, header, NULL};
    struct http_request request = {.method = "POST",
                                   .url = url,
                                   .headers = headers,
                                   .body = body,
                                   .body_length = strlen(body)};
    struct error cause;
    int result = raw_request(raw, &request, clock_after(HEAD_TIMEOUT), &cause);
    if (result < 0)
        return error_set(error, -result, "Docker at %s gave no answer: %s", client->endpoint.host,
                         cause.text);
    bool is_granted = raw->head.status == 101 || raw->head.status == 200;
    return is_granted ? 0 : explain_refusal(client, raw, error);
}

int docker_client_check(const struct docker_client *client, const struct docker_call *call,
                        struct error *error)
{
    if (call->status / 100 == 2 || call->status == 304)
        return 0;
    return docker_call_failed(&client->engine, call, error);
}

int docker_client_inspect(struct docker_client *client, enum docker_type type, const char *id,
                          const struct json **object, struct error *error)
{
    *object = NULL;
    docker_ask_inspect(&client->calls, type, id);
    return docker_inspected(&client->engine, docker_client_perform(client), type, object, error);
}

static int greet(struct docker_client *client, const struct sandbox *sandbox, struct error *error)
{
    docker_client_resume(client, sandbox);
    client->engine.timeout = GREETING_TIMEOUT;
    docker_allow(&client->engine, GREETING_TIMEOUT);
    if (docker_connect(&client->engine, error) < 0)
        return -EIO;
    docker_ask_fingerprint(&client->calls);
    const struct docker_call *call = docker_client_perform(client);
    client->engine_fingerprint = docker_fingerprint(&client->engine, call);
    client->engine.timeout = WORK_TIMEOUT;
    return call->status ? 0 : docker_call_failed(&client->engine, call, error);
}

static int identify(struct docker_client *client, char **identity, struct error *error)
{
    docker_ask_identity(&client->calls);
    const struct docker_call *call = docker_client_perform(client);
    client->info = call->json;
    return docker_identity(&client->engine, call, identity, error);
}

int docker_client_open(struct docker_client *client, const struct sandbox *sandbox,
                       struct error *error)
{
    AUTO_FREE char *identity = NULL;
    if (greet(client, sandbox, error) < 0)
        return -EIO;
    if (client->engine_fingerprint &&
        text_equal(client->engine_fingerprint, sandbox_get(sandbox, "landmark")))
        return 0;
    if (identify(client, &identity, error) < 0)
        return -EIO;
    if (text_equal(identity, sandbox_get(sandbox, "engine")))
        return 0;
    return error_set(error, ESTALE,
                     "the engine at %s is not the one that the sandbox was made on (start that "
                     "one there again)",
                     client->endpoint.host);
}

int docker_client_choose(struct docker_client *client, struct sandbox *sandbox, struct error *error)
{
    AUTO_ENDPOINT found = {0};
    if (!sandbox->engine && docker_discover(&found, error) < 0)
        return -EINVAL;
    struct sandbox trial = {0};
    store_endpoint(&trial, sandbox->engine ? sandbox->engine : &found);
    AUTO_FREE char *identity = NULL;
    int result = greet(client, &trial, error);
    texts_free(&trial.handle);
    const struct sandbox_settings *settings = sandbox->settings;
    bool is_brief = client->engine_fingerprint && sandbox->role == SANDBOX_OWN &&
                    !settings->memory && !settings->cpus && !settings->cpuset && !settings->pids &&
                    !settings->disk;
    if (result < 0 || (!is_brief && identify(client, &identity, error) < 0))
        return -EIO;
    const char *before = sandbox_get(sandbox, "engine");
    if (before && !text_equal(before, identity))
        return error_set(error, EEXIST,
                         "what is kept under that key is on another engine, at %s (use that "
                         "engine, or another key)",
                         sandbox_get(sandbox, "endpoint"));
    store_endpoint(sandbox, &client->endpoint);
    sandbox_set(sandbox, "engine", identity);
    sandbox_set(sandbox, "landmark", client->engine_fingerprint);
    sandbox_set(sandbox, "podman", client->engine.is_podman ? "yes" : NULL);
    sandbox_set(sandbox, "agreed_version", client->engine.api_version);
    return 0;
}

bool docker_client_owns(const struct sandbox *sandbox, const struct json *object)
{
    AUTO_FREE char *label = text_format(SANDBOX_LABEL "=%s", sandbox->name);
    return object && docker_object_has_label(object, label);
}

void docker_client_command(const struct sandbox *sandbox, struct buf *out)
{
    AUTO_DOCKER_CLIENT client = {0};
    docker_client_resume(&client, sandbox);
    docker_endpoint_command(&client.endpoint, out);
}
