#include "teardown/resource/masking.h"

#include <string.h>

#include "helper/base/json_writer.h"
#include "helper/mask/names.h"
#include "helper/mask/words.h"

struct secrets *own_secrets(void)
{
    static struct secrets *secrets;
    if (!secrets) {
        secrets = secrets_new();
        secrets_guess_from_environment(secrets, NULL, NULL);
    }
    return secrets;
}

char *masked_copy(struct secrets *secrets, const char *text)
{
    if (!text)
        return NULL;
    AUTO_BUF masked = {0};
    mask_message(secrets, text, strlen(text), &masked);
    return text_copy(buf_text(&masked));
}

static void add_found(void *values, const char *name, const char *value)
{
    (void)name;
    guess_from_value(values, value);
}

void mask_command_line(struct secrets *secrets, const struct texts *argv, struct texts *out)
{
    struct secrets *found = secrets_new();
    AUTO_TEXTS values = {0};
    words_find_secrets(argv, add_found, &values);
    secrets_add_guesses(found, &values);
    for (size_t i = 0; i < argv->count; i++) {
        AUTO_FREE char *word = masked_copy(secrets, argv->items[i]);
        texts_adopt(out, secrets_any(found) ? masked_copy(found, word) : text_copy(word));
    }
    secrets_free(found);
}

/* Masks the strings that are values, so that what was JSON keeps its form and its keys. It goes by
 * the quotes, since run facts with a handshake at its full depth are too deep to be parsed. */
static void mask_values(struct secrets *secrets, const char *at, const char *end, struct buf *out)
{
    while (at < end) {
        const char *start = at++;
        while (*start == '"' && at < end && *at != '"')
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        at += *start == '"' && at < end;
        AUTO_JSON *value = NULL;
        if (*start != '"' || *at == ':' ||
            json_parse(start, (size_t)(at - start), &value, NULL) < 0) {
            buf_add(out, start, (size_t)(at - start));
            continue;
        }
        AUTO_BUF masked = {0};
        AUTO_BUF quoted = {0};
        mask_secrets(secrets, value->text, value->length, &masked);
        json_put_bytes(&(struct json_writer){.out = &quoted}, NULL, buf_text(&masked),
                       masked.length);
        buf_add(out, quoted.data, quoted.length);
    }
}

char *masked_facts(struct secrets *secrets, const char *facts)
{
    const char *start = strstr(facts, "\"fields\":");
    start = start ? start : strstr(facts, "\"tail\":");
    if (!start)
        return text_copy(facts);
    const char *end = start + strlen(start);
    for (const char *at = start; (at = strstr(at, ",\"usage\":{")); at++)
        end = at;
    struct buf out = {0};
    buf_add(&out, facts, (size_t)(start - facts));
    mask_values(secrets, start, end, &out);
    buf_add_text(&out, end);
    return buf_take(&out);
}

char *masked_strings(struct secrets *secrets, const char *json)
{
    if (!json)
        return NULL;
    struct buf out = {0};
    mask_values(secrets, json, json + strlen(json), &out);
    return buf_take(&out);
}
