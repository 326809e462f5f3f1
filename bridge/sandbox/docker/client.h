/* The engine that a sandbox is on, and how its handle remembers that. */
#pragma once

#include "bridge/docker/objects.h"
#include "bridge/http/raw.h"
#include "bridge/sandbox/backend.h"

/* Its value is the sandbox's name. What lacks it is a stranger's, whatever it is called. */
#define SANDBOX_LABEL "custody.sandbox"

/* Start from {0}. */
struct link {
    struct docker_endpoint endpoint;
    struct docker_engine engine;
    struct docker_calls calls; /* every request so far, so that the replies last */
    const struct json *info;   /* what the engine says of itself, if it was asked */
    const char *landmark;
};

#define AUTO_LINK __attribute__((cleanup(link_close))) struct link

void link_close(struct link *link);

/* Reaches the engine that the user's settings name, and puts it in the handle. For a sandbox
 * that ends with the run and has no limit to be checked, its landmark alone will do. */
int link_choose(struct link *link, struct sandbox *sandbox, struct error *error);

/* Reaches the engine in the handle. Fails if another one answers there now. */
int link_open(struct link *link, const struct sandbox *sandbox, struct error *error);

/* Makes no request: for those that name a container by its full id and conclude nothing from 404.
 */
void link_resume(struct link *link, const struct sandbox *sandbox);

/* Makes the request that was last added to `calls`, and returns it. */
const struct docker_call *link_perform(struct link *link);

/* Makes one request. `path` is taken over, and `body` may be NULL. */
const struct docker_call *link_call(struct link *link, const char *method, char *path,
                                    const char *body);

/* Sends a POST whose reply is a stream, and reads that up to its body. A refusal is an error.
 * `header` may be NULL. As for docker_dial(), the process must have been forked for the purpose. */
int link_post(const struct link *link, const char *path, const char *header, const char *body,
              struct raw *raw, struct error *error);

/* The header that asks for a stream in both directions. */
#define LINK_UPGRADE "Connection: Upgrade\r\nUpgrade: tcp"

/* 0 if the answer was 2xx or 304. */
int link_check(const struct link *link, const struct docker_call *call, struct error *error);

/* `*object` is NULL if there is none. */
int link_inspect(struct link *link, enum docker_type type, const char *id,
                 const struct json **object, struct error *error);

bool link_owns(const struct sandbox *sandbox, const struct json *object);

/* Adds the start of a docker command for the engine in the handle. */
void link_command(const struct sandbox *sandbox, struct buf *out);
