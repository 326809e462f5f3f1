/* The engine that a sandbox is on, and how its handle remembers that. */
#pragma once

#include "bridge/docker/objects.h"
#include "bridge/http/raw.h"
#include "bridge/sandbox/backend.h"

/* Its value is the sandbox's name. What lacks it is a stranger's, whatever it is called. */
#define SANDBOX_LABEL "custody.sandbox"

/* Start from {0}. */
struct docker_client {
    struct docker_endpoint endpoint;
    struct docker_engine engine;
    struct docker_calls calls; /* every request so far, so that the replies last */
    const struct json *info;   /* what the engine says of itself, if it was asked */
    const char *engine_fingerprint;
};

#define AUTO_DOCKER_CLIENT __attribute__((cleanup(docker_client_close))) struct docker_client

void docker_client_close(struct docker_client *client);

/* Reaches the engine that the user's settings name, and puts it in the handle. For a sandbox
 * that ends with the run and has no limit to be checked, its fingerprint alone will do. */
int docker_client_choose(struct docker_client *client, struct sandbox *sandbox,
                         struct error *error);

/* Reaches the engine in the handle. Fails if another one answers there now. */
int docker_client_open(struct docker_client *client, const struct sandbox *sandbox,
                       struct error *error);

/* Makes no request: for those that name a container by its full id and conclude nothing from 404.
 */
void docker_client_resume(struct docker_client *client, const struct sandbox *sandbox);

/* Makes the request that was last added to `calls`, and returns it. */
const struct docker_call *docker_client_perform(struct docker_client *client);

/* Makes one request. `path` is taken over, and `body` may be NULL. */
const struct docker_call *docker_client_call(struct docker_client *client, const char *method,
                                             char *path, const char *body);

/* Sends a POST whose reply is a stream, and reads that up to its body. A refusal is an error.
 * `header` may be NULL. Unless `raw` is connected already or the engine is local, the process must
 * have been forked for the purpose, as for docker_dial(). */
int docker_client_post(const struct docker_client *client, const char *path, const char *header,
                       const char *body, struct raw *raw, struct error *error);

/* The header that asks for a stream in both directions. */
#define LINK_UPGRADE "Connection: Upgrade\r\nUpgrade: tcp"

/* 0 if the answer was 2xx or 304. */
int docker_client_check(const struct docker_client *client, const struct docker_call *call,
                        struct error *error);

/* `*object` is NULL if there is none. */
int docker_client_inspect(struct docker_client *client, enum docker_type type, const char *id,
                          const struct json **object, struct error *error);

bool docker_client_owns(const struct sandbox *sandbox, const struct json *object);

/* Adds the start of a docker command for the engine in the handle. */
void docker_client_command(const struct sandbox *sandbox, struct buf *out);
