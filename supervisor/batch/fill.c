#include "supervisor/batch/fill.h"

#include <errno.h>
#include <string.h>

#include "helper/base/utf8.h"

/* How far before its -c a shell is looked for. */
#define MAX_SHELL_WORDS 8

static bool is_placeholder(const char *text, const char *at, const char *setting)
{
    if (*at != '{' || (at > text && at[-1] == '$'))
        return false;
    size_t length = strcspn(setting, "=");
    return strncmp(at + 1, setting, length) == 0 && at[length + 1] == '}';
}

const char *fill_value_at(const struct texts *values, const char *text, const char *at)
{
    for (size_t i = 0; *at == '{' && i < values->count; i++)
        if (is_placeholder(text, at, values->items[i]))
            return strchr(values->items[i], '=') + 1;
    return NULL;
}

bool fill_uses(const char *text, const char *setting)
{
    for (const char *at = text; *at; at++)
        if (is_placeholder(text, at, setting))
            return true;
    return false;
}

static bool is_shell(const char *program)
{
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "ksh", "zsh"};
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (text_equal(basename(program), shells[i]))
            return true;
    return false;
}

bool fill_is_script(const struct texts *before, const char *word)
{
    if (*word == '{' && text_equal(word + 1 + strspn(word + 1, ASCII_ALPHANUMERIC "_"), "}"))
        return false;
    bool has_shell = false;
    size_t at = before->count;
    at -= at > 0 && text_equal(before->items[at - 1], "--");
    const char *flags = at > 0 ? before->items[--at] : "";
    if (flags[0] != '-' || flags[1] == '-' || !strchr(flags, 'c'))
        return false;
    for (size_t i = at > MAX_SHELL_WORDS ? at - MAX_SHELL_WORDS : 0; i < at; i++)
        has_shell = has_shell || is_shell(before->items[i]);
    return has_shell;
}

int fill_check_length(size_t length, struct error *error)
{
    if (length <= FILL_MAX_BYTES)
        return 0;
    return error_set(error, E2BIG,
                     "a trial can have at most %zu bytes once its parameters are filled in",
                     FILL_MAX_BYTES);
}

int fill_text(const struct texts *values, const char *text, struct buf *out, struct error *error)
{
    for (const char *at = text; *at && out->length <= FILL_MAX_BYTES; at++) {
        const char *value = fill_value_at(values, text, at);
        if (value) {
            buf_add_text(out, value);
            at = strchr(at, '}');
        } else {
            buf_add_byte(out, *at);
        }
    }
    return fill_check_length(out->length, error);
}
