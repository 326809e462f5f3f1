/* One operation of a plugin: one process, one request, one reply. See docs/plugins.md. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/base/json_writer.h"
#include "helper/base/lines.h"

#define PLUGIN_VERSION 1

struct call {
    const struct sandbox *sandbox; /* its handle has the "program" */
    const char *operation;
    struct secrets *secrets; /* the sandbox's, or else its own */
    struct buf request;
    struct json_writer writer; /* inside the request's object */
    struct json *reply;        /* also there if it is a refusal */

    /* For `list`: takes each "found" that comes before the reply, and may set `fault`. */
    void (*take_found)(struct call *call, const struct json *found);
    void *context;

    struct lines lines;
    size_t sent;
    size_t received;
    size_t taken;          /* of those bytes, as whole lines */
    bool has_done_nothing; /* by its last line of progress, so it can be ended without doubt */
    struct error fault;    /* how it broke the protocol; or empty */
};

#define AUTO_CALL __attribute__((cleanup(call_free))) struct call

void call_begin(struct call *call, const struct sandbox *sandbox, const char *operation);
void call_free(struct call *call);

/* Runs it within `timeout`, and ends all that it started. Returns 0 for a good reply, and
 * -ECANCELED for a well-formed refusal. */
int call_make(struct call *call, usec_t timeout, struct error *error);

/* Runs it on this process's streams for as long as it takes. What it leaves is the run's. If a
 * request to end killed it before it could reply, returns that signal. */
int call_make_attached(struct call *call, struct error *error);

/* For a reply that lacks what the operation needs. */
int call_reject(const struct call *call, const char *lacking, struct error *error);

/* The reply's text of that name, masked and bounded, to be freed; or NULL. */
char *call_words(const struct call *call, const char *key);

/* Adds the plugin's own credentials. */
void call_add_credentials(const struct call *call, struct secrets *secrets);
