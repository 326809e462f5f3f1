/* Talking to one Docker engine. It is waited for as long as it makes progress, and no longer. */
#pragma once

#include "bridge/docker/endpoint.h"
#include "helper/base/json.h"

#define DOCKER_BODY_TYPE "Content-Type: application/json"

/* Start from {.endpoint = ...}, and call docker_allow() before any request. */
struct docker_engine {
    const struct docker_endpoint *endpoint;
    char api_version[8]; /* empty if the engine names none */
    bool is_podman;
    usec_t timeout;
    usec_t deadline;
};

/* One request, and then its outcome. */
struct docker_call {
    const char *method;
    char *path;
    const char *body; /* JSON, or NULL */
    size_t reply_limit;
    int status; /* 0 if no usable reply came */
    bool has_body;
    struct json *json; /* the reply's body, if it is JSON */
    char *problem;     /* a whole message, unless the status is 2xx */
};

/* Start from {0}. Items stay where they are as the list grows. */
struct docker_calls {
    struct docker_call **items;
    size_t count;
};

#define AUTO_CALLS __attribute__((cleanup(docker_calls_free))) struct docker_calls

void docker_calls_free(struct docker_calls *calls);

/* Adds a request for `path`, which has no version in it and is taken over. */
struct docker_call *docker_calls_add(struct docker_calls *calls, const char *method, char *path);

/* From now on, requests fail once `timeout` goes by without progress: a whole, well-formed reply
 * of 2xx or 404. */
void docker_allow(struct docker_engine *engine, usec_t timeout);

/* Whether the timeout has run out. */
bool docker_stalled(const struct docker_engine *engine);

/* Greets the engine and agrees on a version of the API. */
int docker_connect(struct docker_engine *engine, struct error *error);

/* The URL of `path` in the version that was agreed, to be freed. */
char *docker_url(const struct docker_engine *engine, const char *path);

/* Makes all the requests, several at a time. */
void docker_perform(struct docker_engine *engine, struct docker_calls *calls);

/* Reports that the call failed, or else that its reply was not what an engine would send. */
int docker_call_failed(const struct docker_engine *engine, const struct docker_call *call,
                       struct error *error);

/* Asks who the engine is. */
struct docker_call *docker_ask_identity(struct docker_calls *calls);

/* Reads the answer: text, to be freed, that survives a restart and differs between engines. */
int docker_identity(const struct docker_engine *engine, const struct docker_call *call,
                    char **identity, struct error *error);

/* An engine takes ten times as long to say who it is as to show a fingerprint: the random id of its
 * network `none`, which lasts as long as its data. Seeing that again shows that it is the same
 * engine. Not seeing it shows nothing. */
struct docker_call *docker_ask_fingerprint(struct docker_calls *calls);

/* Reads the answer. NULL if the engine has no fingerprint. */
const char *docker_fingerprint(const struct docker_engine *engine, const struct docker_call *call);
