/* What is known of a run, read from the events that it has kept. */
#include <string.h>

#include <limits.h>

#include "supervisor/lib/events.h"

static int number_or_none(const struct json *value)
{
    int64_t number;
    return json_integer(value, &number) && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static const struct json *from_receipt(const custody_run *run, const char *key)
{
    return json_get(events_get(run, EVENT_RELEASED, "receipt"), key);
}

/* A run may skip the event, and the receipt still know. */
static int from_exit(const custody_run *run, const char *key)
{
    const struct json *value = events_get(run, EVENT_EXIT, key);
    return number_or_none(value ? value : from_receipt(run, key));
}

int custody_fd(const custody_run *run)
{
    return run ? run->channel.socket : -1;
}

const char *custody_error(const custody_run *run)
{
    return run ? run->error.text : "out of memory";
}

const char *custody_id(const custody_run *run)
{
    const struct json *id = events_get(run, EVENT_ACCEPTED, "run");
    return json_text(id ? id : from_receipt(run, "run"));
}

pid_t custody_pid(const custody_run *run)
{
    return number_or_none(events_get(run, EVENT_STARTED, "pid"));
}

const char *custody_handshake(const custody_run *run)
{
    return run ? run->events[EVENT_HANDSHAKE].object : NULL;
}

/* A path is a member's key; or, like db.port, leads to a member inside another. */
static const struct json *find_member(const struct json *object, const char *path)
{
    if (json_get(object, path))
        return json_get(object, path);
    for (const struct json *outer = json_first(object); outer; outer = outer->next)
        if (strncmp(outer->key, path, outer->key_length) == 0 && json_key(outer) &&
            path[outer->key_length] == '.')
            return json_get(outer, path + outer->key_length + 1);
    return NULL;
}

const char *custody_handshake_field(const custody_run *run, const char *key)
{
    const struct json *handshake = events_get(run, EVENT_HANDSHAKE, "handshake");
    const struct json *value = find_member(handshake, key);
    return value && value->type == JSON_NUMBER ? value->text : json_text(value);
}

int custody_exit_code(const custody_run *run)
{
    return from_exit(run, "exit_code");
}

int custody_exit_signal(const custody_run *run)
{
    return from_exit(run, "signal");
}

int custody_status(const custody_run *run)
{
    return number_or_none(events_get(run, EVENT_RELEASED, "status"));
}

const char *custody_message(const custody_run *run)
{
    return json_text(events_get(run, EVENT_RELEASED, "message"));
}

int custody_verified(const custody_run *run)
{
    return json_is(json_get(from_receipt(run, "release"), "verified"), JSON_TRUE);
}

const char *custody_reason(const custody_run *run)
{
    return json_text(json_get(from_receipt(run, "release"), "reason"));
}

const char *custody_failure(const custody_run *run)
{
    return json_text(json_get(from_receipt(run, "error"), "code"));
}

const char *custody_receipt(const custody_run *run)
{
    return run ? run->events[EVENT_RELEASED].object : NULL;
}
