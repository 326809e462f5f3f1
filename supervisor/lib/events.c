#include "supervisor/lib/events.h"

#include <errno.h>
#include <string.h>

#define PROTOCOL 1
#define HELLO_PATIENCE (60 * SECOND)
#define MAX_HELLO_BYTES 65536
#define MAX_EVENT_BYTES (1 << 30)
#define MAX_EVENT_DEPTH 36

static const struct {
    const char *name;
    int stage;
    const char *object_key;
} kinds[EVENT_KIND_COUNT] = {
    [EVENT_ACCEPTED] = {"accepted", 0, NULL},
    [EVENT_STARTED] = {"started", CUSTODY_STARTED, NULL},
    [EVENT_HANDSHAKE] = {"handshake", CUSTODY_HANDSHAKE, "handshake"},
    [EVENT_EXIT] = {"exit", CUSTODY_EXITED, NULL},
    [EVENT_RELEASED] = {"released", CUSTODY_RELEASED, "receipt"},
    [EVENT_TAIL] = {"tail", 0, NULL},
};

int events_stages(const custody_run *run)
{
    int stages = 0;
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (run->events[kind].document)
            stages |= kinds[kind].stage;
    return stages;
}

const struct json *events_get(const custody_run *run, enum event_kind kind, const char *key)
{
    return run ? json_get(run->events[kind].document, key) : NULL;
}

static const char *text_at(const struct json *event, const char *key)
{
    const char *text = json_text(json_get(event, key));
    return text ? text : "";
}

static bool has_text(const struct json *event, const char *key, const char *text)
{
    return strcmp(text_at(event, key), text) == 0;
}

/* Parses the next line, which stays in the channel, and returns its length. */
static ssize_t peek(custody_run *run, size_t limit, usec_t deadline, struct json **event)
{
    ssize_t length = channel_peek(&run->channel, limit, deadline);
    if (length < 0)
        return length;
    int result =
        json_parse_to_depth(run->channel.input.data, (size_t)length, MAX_EVENT_DEPTH, event, NULL);
    return result < 0 ? result : length;
}

int events_greet(custody_run *run, const char *program)
{
    AUTO_JSON *hello = NULL;
    ssize_t length = peek(run, MAX_HELLO_BYTES, clock_after(HELLO_PATIENCE), &hello);
    if (length == -ENOMEM)
        return error_set(&run->error, ENOMEM, "out of memory");
    int64_t protocol;
    if (!has_text(hello, "event", "hello") || !json_integer(json_get(hello, "protocol"), &protocol))
        return error_set(&run->error, EPROTO,
                         "%s did not answer as `custody serve` does (install the custody that "
                         "belongs with libcustody " CUSTODY_VERSION ", or set CUSTODY_PROGRAM)",
                         program);
    if (protocol != PROTOCOL)
        return error_set(&run->error, EPROTO,
                         "%s is custody %.32s with protocol %lld, but libcustody " CUSTODY_VERSION
                         " needs protocol %d (install the two from one release)",
                         program, text_at(hello, "version"), (long long)protocol, PROTOCOL);
    channel_drop(&run->channel, (size_t)length);
    return 0;
}

int events_explain_end(custody_run *run, int code)
{
    const char *message = text_at(run->events[EVENT_RELEASED].document, "message");
    size_t length = strlen(message);
    while (length > 0 && message[length - 1] == '\n')
        length--;
    if (length > 0)
        return error_set(&run->error, code, "%.*s", (int)length, message);
    return error_set(&run->error, code, "the run has ended, with status %d", custody_status(run));
}

/* An error that is not final is about a request that came too late to matter, unless it is that
 * the first one was not understood: then nothing more will come. */
static int take_error(custody_run *run, const struct json *event)
{
    bool never_began =
        has_text(event, "code", "malformed") && !run->events[EVENT_ACCEPTED].document;
    if (!json_is(json_get(event, "final"), JSON_TRUE) && !never_began)
        return 0;
    int code = has_text(event, "code", "gone")   ? ENOENT
               : has_text(event, "code", "lost") ? EOWNERDEAD
                                                 : EINVAL;
    run->in_progress = false;
    return run->failure = error_set(&run->error, code, "%s", text_at(event, "message"));
}

/* Takes the document over, unless memory runs out. */
static int keep(custody_run *run, enum event_kind kind, struct json **document)
{
    struct event *event = &run->events[kind];
    /* The caller may hold strings of the first. */
    if (event->document)
        return 0;
    const char *key = kinds[kind].object_key;
    const struct json *object = key ? json_get(*document, key) : NULL;
    if (object && object->type == JSON_OBJECT) {
        const char *line = run->channel.input.data;
        event->object = text_copy_bytes(line + object->start, object->end - object->start);
        if (!event->object)
            return -ENOMEM;
    }
    event->document = *document;
    *document = NULL;
    /* No hanging up yet: custody would give up on output that the host has still to read. */
    if (kind == EVENT_RELEASED) {
        events_explain_end(run, 0);
        run->in_progress = false;
    }
    return 0;
}

static int dispatch(custody_run *run, struct json **event)
{
    if (has_text(*event, "event", "error"))
        return take_error(run, *event);
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (has_text(*event, "event", kinds[kind].name))
            return keep(run, kind, event);
    return 0;
}

static int explain(custody_run *run, int result)
{
    if (result == -ETIMEDOUT || run->failure)
        return result;
    if (result == -ENOMEM)
        return error_set(&run->error, ENOMEM, "out of memory");
    channel_hang_up(&run->channel);
    if (result != -EPIPE)
        return run->failure = error_set(&run->error, EPROTO, "custody sent something unreadable");
    run->in_progress = false;
    return run->failure = error_set(&run->error, EOWNERDEAD,
                                    "custody ended without a receipt (the run releases itself; "
                                    "`custody sweep` makes sure)");
}

int events_take(custody_run *run, usec_t deadline)
{
    AUTO_JSON *event = NULL;
    ssize_t length = peek(run, MAX_EVENT_BYTES, deadline, &event);
    int result = length < 0 ? (int)length : dispatch(run, &event);
    if (result < 0)
        return explain(run, result);
    channel_drop(&run->channel, (size_t)length);
    return 0;
}
