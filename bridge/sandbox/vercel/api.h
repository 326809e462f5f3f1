/* Requests about one sandbox at Vercel. Besides what cloud.h puts there, its handle has:
 *
 *   team, project        where it is
 *   id                   its session
 *   store, before        for one session of a store: the store's name, and its session before that
 *   ttl, vcpus, source   what it was made with
 *   sessions, snapshots  ids, with spaces between, that a delete may make impossible to find */
#pragma once

#include "bridge/sandbox/cloud/cloud.h"
#include "bridge/sandbox/vercel/account.h"

#define VERCEL_SANDBOXES "/v2/sandboxes"
#define VERCEL_SESSIONS VERCEL_SANDBOXES "/sessions"
#define VERCEL_SNAPSHOTS VERCEL_SANDBOXES "/snapshots"
#define VERCEL_BY_PREFIX VERCEL_SANDBOXES "?project=%&sortBy=name&namePrefix=%&limit=50"

struct vercel {
    struct service service;
    struct sandbox *sandbox;
    struct vercel_account account;
    char *path; /* of the latest request */
};

#define AUTO_VERCEL __attribute__((cleanup(vercel_close))) struct vercel

/* Start from {0}. A new sandbox gets the environment's team and project. */
int vercel_open(struct vercel *api, struct sandbox *sandbox, struct error *error);
void vercel_close(struct vercel *api);

/* The path, with the team added to its query; it lasts until the next one is made. Each `%` in
 * `pattern` stands for the next argument, a string, which is quoted. */
const char *vercel_path(struct vercel *api, const char *pattern, ...);

/* The name at the service, which for a session of a store is the store's. */
const char *vercel_name(const struct vercel *api);

/* Performs the call on `route` of the sandbox's session, in which a `%` stands for `id`. */
int vercel_ask_session(struct vercel *api, struct service_call *call, const char *route,
                       const char *id, struct error *error);

/* Whether the service itself, and not something on the way, said that there is no such thing. */
bool vercel_is_missing(const struct service_call *call);

/* Gets the sandbox by its name, without starting it. Returns -ENOENT if there is none, and -EEXIST
 * if that one is not custody's. */
int vercel_find(struct vercel *api, struct service_call *call, struct error *error);

/* For a name that was not found, which proves nothing: returns 1, and says so in `error`, if the
 * project's list has it with custody's tag, and 0 if several lists agree that it has not. */
int vercel_is_listed(struct vercel *api, struct error *error);

/* The current session's id in a reply about a sandbox, or NULL. */
const char *vercel_session_of(const struct service_call *call);

/* Whether a session with that `status` has ended for good. */
bool vercel_is_final(const struct json *session);

/* Fails unless what this token does not find is not there. */
int vercel_check_account(const struct vercel *api, struct error *error);

/* Goes through `items` ("sandboxes", "sessions" or "snapshots") at a path from vercel_path(). */
int vercel_list(struct vercel *api, const char *path, const char *items,
                void (*each)(void *context, const struct json *item), void *context,
                struct error *error);
