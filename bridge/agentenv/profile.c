#include "bridge/agentenv/profile.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "helper/base/texts.h"

static bool is_filled(const struct json *value)
{
    return json_text(value) && value->length > 0;
}

static bool is_filled_or_null(const struct json *value)
{
    return is_filled(value) || json_is(value, JSON_NULL);
}

static bool is_web_url(const struct json *value)
{
    const char *url = json_text(value);
    if (!url || (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0))
        return false;
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ')
            return false;
    return strcspn(strstr(url, "//") + 2, "/?#:") > 0;
}

static const struct {
    const char *key;
    bool (*is_right)(const struct json *value);
    const char *expected;
} members[] = {
    {"base_url", is_web_url, "an http or https URL"},
    {"mcp_url", is_web_url, "an http or https URL"},
    {"control_token", is_filled_or_null, "a non-empty string or null"},
    {"sandbox_id", is_filled, "a non-empty string"},
};

static bool is_member(const struct json *item)
{
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (text_equal(members[i].key, json_key(item)))
            return true;
    return false;
}

int agentenv_check_handshake(const struct json *object, struct error *error)
{
    const struct json *said = json_get(object, "error");
    if (said && (object->length > 1 || !json_is(said, JSON_STRING)))
        return error_set(error, EPROTO, "an error line must hold one string and nothing else");
    if (said)
        return 0;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const struct json *value = json_get(object, members[i].key);
        if (!value)
            return error_set(error, EPROTO, "it lacks the key %s", members[i].key);
        if (!members[i].is_right(value))
            return error_set(error, EPROTO, "%s must be %s", members[i].key, members[i].expected);
    }
    for (const struct json *item = json_first(object); item; item = item->next)
        if (!is_member(item))
            return error_set(error, EPROTO, "the agentenv profile has no key %s", item->key);
    return 0;
}
