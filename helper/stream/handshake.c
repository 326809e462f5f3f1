#include "helper/stream/handshake.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "helper/base/environment.h"
#include "helper/base/quote.h"
#include "helper/mask/names.h"

#define SHOWN_OF_A_LINE 200
#define SHOWN_OF_AN_ERROR 900
#define QUOTES "\"'"
#define VARIABLE "CUSTODY_HANDSHAKE"

const char *handshake_status_name(enum handshake_status status)
{
    static const char *const names[] = {"none", "ok", "error", "invalid", "too_long", "timeout"};
    return names[status];
}

static bool is_named(const struct handshake *handshake, const char *key)
{
    return key && texts_contain(&handshake->rules->secret_keys, key);
}

static bool is_exempt(const struct handshake *handshake, const char *key)
{
    return key && !is_named(handshake, key) && name_matches(key, &handshake->rules->exempt_keys);
}

static bool says_secret(const char *key)
{
    return key &&
           (name_says_credential(key) || (secret_key_name(key) && !name_describes_secret(key)));
}

/* A value that is too short or plain to search for is still hidden in the receipt's fields. */
static bool is_secret(const struct handshake *handshake, const struct json *value)
{
    const char *key = value->key;
    if (!key || is_exempt(handshake, key))
        return false;
    bool is_plain = json_is(value, JSON_TRUE) || json_is(value, JSON_FALSE) ||
                    (value->text && value_is_plain(value->text));
    return is_named(handshake, key) || secret_key_name(key) || (says_secret(key) && !is_plain);
}

/* What the keys above a value say of it. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_GUESSED,
    EVIDENCE_NAMED,
};

static enum evidence weigh_key(const struct handshake *handshake, const char *key,
                               enum evidence above)
{
    if (above == EVIDENCE_NAMED || is_named(handshake, key))
        return EVIDENCE_NAMED;
    if (key && name_describes_secret(key))
        return EVIDENCE_NONE;
    return says_secret(key) ? EVIDENCE_GUESSED : above;
}

static void learn_text(struct handshake *handshake, const char *key, const char *text,
                       size_t length, enum evidence evidence)
{
    AUTO_TEXTS found = {0};
    if (evidence == EVIDENCE_NONE)
        guess_from_pair(&found, key ? key : "", text);
    else
        guess_from_value(&found, text);
    secrets_add_guesses(handshake->secrets, &found);
    if (evidence == EVIDENCE_NAMED)
        secrets_add(handshake->secrets, text, length, NULL);
    /* A token of a well-known format may come under any key. */
    AUTO_BUF masked = {0};
    mask_message(NULL, text, length, &masked);
    if (evidence == EVIDENCE_NAMED || found.count > 0 || !text_equal(buf_text(&masked), text))
        handshake->has_secret = true;
}

static void learn_secrets(struct handshake *handshake, const struct json *value,
                          enum evidence above)
{
    if (above != EVIDENCE_NAMED && is_exempt(handshake, value->key))
        return;
    enum evidence evidence = weigh_key(handshake, value->key, above);
    if (value->text)
        learn_text(handshake, value->key, value->text, value->length, evidence);
    for (const struct json *item = json_first(value); item; item = item->next)
        learn_secrets(handshake, item, evidence);
}

/* The end of the string that opens at `quote`: its closing quote, or the end of the text. */
static const char *string_end(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != *quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

/* A line that is nearly JSON is about to be shown, and has its secrets all the same. Every quote is
 * tried as the end of a key, since a stray one would put a reader out of step. */
static void salvage_secrets(struct handshake *handshake, const char *bytes, size_t length)
{
    AUTO_FREE char *line = text_copy_bytes(bytes, length);
    const char *key = line;
    for (const char *end = strpbrk(key, QUOTES); end; key = end + 1, end = strpbrk(key, QUOTES)) {
        const char *value = end + 1 + strspn(end + 1, " \t:");
        if (!*value || !strchr(QUOTES, *value) || !memchr(end, ':', (size_t)(value - end)))
            continue;
        AUTO_FREE char *name = text_copy_bytes(key, (size_t)(end - key));
        AUTO_FREE char *text = text_copy_bytes(value + 1, (size_t)(string_end(value) - value - 1));
        if (!is_exempt(handshake, name))
            learn_text(handshake, name, text, strlen(text),
                       weigh_key(handshake, name, EVIDENCE_NONE));
    }
}

/* Masked first and cut later, to be freed. */
static char *excerpt(const struct handshake *handshake, const char *bytes, size_t length,
                     size_t limit)
{
    AUTO_BUF masked = {0};
    struct buf shown = {0};
    mask_message(handshake->secrets, bytes, length, &masked);
    quote_terminal(&shown, buf_text(&masked), masked.length);
    if (shown.length > limit) {
        while (((unsigned char)shown.data[limit] & 0xC0) == 0x80)
            limit--;
        buf_resize(&shown, limit);
        buf_add_text(&shown, "...");
    }
    return buf_take(&shown);
}

void handshake_fail(struct handshake *handshake, enum handshake_status status, const char *format,
                    ...)
{
    if (handshake->state->status != HANDSHAKE_NONE)
        return;
    AUTO_BUF problem = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&problem, format, arguments);
    va_end(arguments);
    error_set(&handshake->state->problem, EPROTO, "%s", buf_text(&problem));
    handshake->state->status = status;
}

/* The value of "error" if the object is an error line. Amid noise a log line may have that key
 * too, so there it counts only when it stands alone. */
static const struct json *error_of(const struct handshake *handshake, const struct json *object)
{
    const struct json *error = json_get(object, "error");
    if (!error || json_is(error, JSON_NULL) || json_is(error, JSON_FALSE))
        return NULL;
    return handshake->rules->skip_noise && object->length > 1 ? NULL : error;
}

/* To be freed. */
static char *error_text(const struct handshake *handshake, const struct json *error, size_t limit)
{
    if (json_is(error, JSON_STRING))
        return excerpt(handshake, error->text, error->length, limit);
    return excerpt(handshake, handshake->state->line + error->start, error->end - error->start,
                   limit);
}

static int check_object(const struct handshake *handshake, const struct json *object,
                        struct error *error)
{
    const struct handshake_rules *rules = handshake->rules;
    if (!json_is(object, JSON_OBJECT))
        return error_set(error, EPROTO, "it is not a JSON object");
    if (rules->check && rules->check(object, error) < 0)
        return -EPROTO;
    for (size_t i = 0; i < rules->required.count && !error_of(handshake, object); i++)
        if (!json_get(object, rules->required.items[i]))
            return error_set(error, EPROTO, "it lacks the key %s", rules->required.items[i]);
    return 0;
}

static void accept_line(struct handshake *handshake, struct json *object, const char *bytes,
                        size_t length)
{
    struct handshake_state *state = handshake->state;
    handshake->object = object;
    learn_secrets(handshake, object, EVIDENCE_NONE);
    memcpy(state->line, bytes, length);
    state->length = length;
    const struct json *said_error = error_of(handshake, object);
    if (said_error) {
        AUTO_FREE char *text = error_text(handshake, said_error, SHOWN_OF_AN_ERROR);
        handshake_fail(handshake, HANDSHAKE_ERROR, "%s", text);
    } else if (state->status == HANDSHAKE_NONE) {
        state->problem.text[0] = '\0';
        state->status = HANDSHAKE_OK;
    }
}

static bool tolerates_noise(const struct handshake *handshake)
{
    return handshake->rules->skip_noise && handshake->noise <= HANDSHAKE_MAX_NOISE;
}

static void reject_line(struct handshake *handshake, const struct json *parsed, const char *why,
                        const char *bytes, size_t length)
{
    handshake->noise += length + 1;
    if (handshake->state->status != HANDSHAKE_NONE || tolerates_noise(handshake))
        return;
    if (parsed)
        learn_secrets(handshake, parsed, EVIDENCE_NONE);
    else
        salvage_secrets(handshake, bytes, length);
    AUTO_FREE char *reason = excerpt(handshake, why, strlen(why), SHOWN_OF_A_LINE);
    AUTO_FREE char *line = excerpt(handshake, bytes, length, SHOWN_OF_A_LINE);
    if (handshake->rules->skip_noise)
        handshake_fail(handshake, HANDSHAKE_INVALID,
                       "1 MiB of output held no handshake; the last line was: %s", line);
    else
        handshake_fail(handshake, HANDSHAKE_INVALID,
                       "the first line is no handshake (%s; an ordinary server needs --ready, and "
                       "--skip-noise passes over such lines): %s",
                       reason, line);
}

static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct handshake *handshake = context;
    struct json *parsed = NULL;
    struct error error;
    if (status == LINE_TOO_LONG) {
        handshake->noise += length;
        if (!tolerates_noise(handshake))
            handshake_fail(handshake, HANDSHAKE_TOO_LONG, "the line is longer than %d bytes",
                           HANDSHAKE_MAX_BYTES);
    } else if (status == LINE_MALFORMED) {
        reject_line(handshake, NULL, "it is not UTF-8", bytes, length);
    } else if (json_parse(bytes, length, &parsed, &error) < 0 ||
               check_object(handshake, parsed, &error) < 0) {
        reject_line(handshake, parsed, error.text, bytes, length);
        json_free(parsed);
    } else {
        accept_line(handshake, parsed, bytes, length);
    }
}

void handshake_begin(struct handshake *handshake, const struct handshake_rules *rules,
                     struct secrets *secrets, struct handshake_state *state)
{
    *handshake = (struct handshake){
        .rules = rules,
        .secrets = secrets,
        .state = state,
        .lines = {.limit = HANDSHAKE_MAX_BYTES, .handler = on_line, .context = handshake},
    };
    if (state->length > 0 && json_parse(state->line, state->length, &handshake->object, NULL) == 0)
        learn_secrets(handshake, handshake->object, EVIDENCE_NONE);
}

void handshake_free(struct handshake *handshake)
{
    json_free(handshake->object);
    handshake->object = NULL;
    lines_free(&handshake->lines);
}

/* Reading goes on after a failure: a handshake that comes later still names what must go. */
void handshake_feed(struct handshake *handshake, const char *bytes, size_t length)
{
    if (length == 0 && !handshake->object)
        lines_finish(&handshake->lines);
    while (length > 0 && !handshake->object) {
        const char *newline = memchr(bytes, '\n', length);
        size_t piece = newline ? (size_t)(newline - bytes) + 1 : length;
        if (handshake->lines.skipping)
            on_line(handshake, LINE_TOO_LONG, bytes, piece);
        lines_feed(&handshake->lines, bytes, piece);
        bytes += piece;
        length -= piece;
    }
}

/* Two names can be masked alike, and JSON with a key twice is refused: later ones get a number. */
static void put_masked_key(const struct handshake *handshake, struct json_writer *writer,
                           const struct json *object, const struct json *member,
                           struct texts *taken)
{
    AUTO_BUF masked = {0};
    mask_secrets(handshake->secrets, member->key, member->key_length, &masked);
    if (masked.length == member->key_length &&
        memcmp(buf_text(&masked), member->key, masked.length) == 0) {
        json_put_key(writer, member->key, member->key_length);
        return;
    }
    AUTO_BUF name = {0};
    quote_terminal(&name, masked.data, masked.length);
    while (json_get(object, name.data) || texts_contain(taken, name.data))
        buf_format(&name, " %zu", taken->count + 1);
    texts_add(taken, name.data);
    json_put_key(writer, name.data, name.length);
}

static void put_masked(const struct handshake *handshake, struct json_writer *writer,
                       const char *key, const struct json *value)
{
    AUTO_BUF masked = {0};
    if (is_secret(handshake, value) && !json_is(value, JSON_NULL)) {
        json_put_text(writer, key, MASK_TEXT);
    } else if (value->text) {
        mask_message(handshake->secrets, value->text, value->length, &masked);
        if (json_is(value, JSON_NUMBER) && text_equal(masked.data, value->text))
            json_put_value(writer, key, value);
        else
            json_put_bytes(writer, key, buf_text(&masked), masked.length);
    } else if (json_is(value, JSON_ARRAY)) {
        json_begin_array(writer, key);
        for (const struct json *item = json_first(value); item; item = item->next)
            put_masked(handshake, writer, NULL, item);
        json_end_array(writer);
    } else if (json_is(value, JSON_OBJECT)) {
        AUTO_TEXTS taken = {0};
        json_begin_object(writer, key);
        for (const struct json *item = json_first(value); item; item = item->next) {
            put_masked_key(handshake, writer, value, item, &taken);
            put_masked(handshake, writer, NULL, item);
        }
        json_end_object(writer);
    } else {
        json_put_value(writer, key, value);
    }
}

void handshake_describe(const struct handshake *handshake, struct json_writer *writer,
                        const char *key)
{
    const struct handshake_state *state = handshake->state;
    const struct json *said_error = error_of(handshake, handshake->object);
    const char *problem = state->problem.text;
    AUTO_FREE char *error = state->status == HANDSHAKE_ERROR && said_error
                                ? error_text(handshake, said_error, HANDSHAKE_MAX_BYTES)
                                : excerpt(handshake, problem, strlen(problem), HANDSHAKE_MAX_BYTES);
    json_begin_object(writer, key);
    json_put_text(writer, "status", handshake_status_name(state->status));
    if (handshake->object && !said_error)
        put_masked(handshake, writer, "fields", handshake->object);
    else
        json_put_raw(writer, "fields", NULL);
    json_put_text(writer, "error", state->status == HANDSHAKE_OK ? NULL : error);
    json_end_object(writer);
}

void handshake_export(const struct handshake *handshake, struct texts *environment)
{
    for (size_t i = environment->count; i > 0; i--) {
        const char *setting = i <= environment->count ? environment->items[i - 1] : "";
        AUTO_FREE char *name = text_copy_bytes(setting, strcspn(setting, "="));
        if (text_after(name, VARIABLE "_"))
            environment_set(environment, name, NULL);
    }
    const char *line = handshake->state->line;
    environment_set(environment, VARIABLE, line);
    for (const struct json *item = json_first(handshake->object); item; item = item->next) {
        AUTO_FREE char *name = text_format(VARIABLE "_%s", item->key);
        for (char *at = name; *at; at++)
            *at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
        AUTO_FREE char *source = text_copy_bytes(line + item->start, item->end - item->start);
        const char *text = json_is(item, JSON_NULL) ? "" : json_text(item);
        environment_set(environment, name, text ? text : source);
    }
}
