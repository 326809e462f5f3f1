#include "teardown/kinds/docker/selector.h"

#include <errno.h>
#include <string.h>

#include "helper/base/texts.h"
#include "helper/base/utf8.h"

#define KEY_BYTES ASCII_ALPHANUMERIC "_.-"

enum piece_type {
    PIECE_END,
    PIECE_TEXT,
    PIECE_RUN,
    PIECE_KEY,
    PIECE_STRAY_BRACE,
};

struct piece {
    enum piece_type type;
    const char *text; /* the literal text, or the key */
    size_t length;
};

static struct piece next_piece(const char **cursor)
{
    const char *at = *cursor;
    size_t literal = strcspn(at, "{}");
    if (literal > 0 || !*at) {
        *cursor += literal;
        return (struct piece){literal ? PIECE_TEXT : PIECE_END, at, literal};
    }
    if (at[1] == at[0]) {
        *cursor += 2;
        return (struct piece){PIECE_TEXT, at, 1};
    }
    size_t key = strspn(at + 1, KEY_BYTES);
    if (*at != '{' || key == 0 || at[key + 1] != '}') {
        *cursor += 1;
        return (struct piece){PIECE_STRAY_BRACE, at, 1};
    }
    *cursor += key + 2;
    return (struct piece){text_after(at, "{run}") ? PIECE_RUN : PIECE_KEY, at + 1, key};
}

static bool has_piece(const char *template, enum piece_type type)
{
    for (struct piece piece; (piece = next_piece(&template)).type != PIECE_END;)
        if (piece.type == type)
            return true;
    return false;
}

const char *selector_word(enum selector_type type)
{
    return type == SELECTOR_NAME ? "name" : "label";
}

bool selector_names_run(const struct selector *selector)
{
    return has_piece(selector->template, PIECE_RUN);
}

bool selector_needs_handshake(const struct selector *selector)
{
    return has_piece(selector->template, PIECE_KEY);
}

static const char *fault_in(const struct selector *selector, bool has_handshake)
{
    const char *template = selector->template;
    if (!*template)
        return "it is empty (is a shell variable unset?)";
    if (!utf8_is_valid(template, strlen(template)))
        return "it is not UTF-8";
    if (has_piece(template, PIECE_STRAY_BRACE))
        return "it has a stray brace (write {run} or {KEY}, or {{ and }} for the braces "
               "themselves)";
    if (!has_handshake && selector_needs_handshake(selector))
        return "there is no handshake to fill it in (use {run}, or `custody helper`)";

    AUTO_BUF sample = {0};
    for (struct piece piece; (piece = next_piece(&template)).type != PIECE_END;)
        buf_add(&sample, piece.type == PIECE_TEXT ? piece.text : "x",
                piece.type == PIECE_TEXT ? piece.length : 1);
    if (selector->type == SELECTOR_NAME)
        return docker_name_is_possible(buf_text(&sample))
                   ? NULL
                   : "no container can have that name (give an exact name: a letter or digit, then "
                     "letters, digits and _.-)";
    const char *equals = strchr(buf_text(&sample), '=');
    if (!equals || equals == sample.data || !equals[1])
        return "its key or value is empty, so it could match other people's things (write "
               "KEY=VALUE)";
    return NULL;
}

int selector_check(const struct selector *selector, bool has_handshake, struct error *error)
{
    const char *fault = fault_in(selector, has_handshake);
    if (!fault)
        return 0;
    return error_set(error, EINVAL, "cannot use --docker-%s '%s': %s",
                     selector_word(selector->type), selector->template, fault);
}

static const char *handshake_value(const struct json *handshake, struct piece piece)
{
    AUTO_FREE char *key = text_copy_bytes(piece.text, piece.length);
    const struct json *value = json_get(handshake, key);
    const char *text = json_is(value, JSON_NUMBER) ? value->text : json_text(value);
    return text && *text ? text : NULL;
}

/* Fills in as far as it can, and returns whether that was to the end. */
static bool expand(const struct selector *selector, const char *run, const struct json *handshake,
                   struct buf *out)
{
    const char *template = selector->template;
    for (struct piece piece; (piece = next_piece(&template)).type != PIECE_END;) {
        if (piece.type != PIECE_RUN && piece.type != PIECE_KEY) {
            buf_add(out, piece.text, piece.length);
            continue;
        }
        const char *value = piece.type == PIECE_RUN ? run : handshake_value(handshake, piece);
        /* An = inside a label's key would turn it into some other label. */
        bool in_key = selector->type == SELECTOR_LABEL && !strchr(buf_text(out), '=');
        if (!value || (in_key && strchr(value, '=')))
            return false;
        buf_add_text(out, value);
    }
    return true;
}

char *selector_fill(const struct selector *selector, const char *run, const struct json *handshake)
{
    AUTO_BUF filled = {0};
    return expand(selector, run, handshake, &filled) ? buf_take(&filled) : NULL;
}

char *selector_widest_filter(const struct selector *selector, const char *run)
{
    AUTO_BUF start = {0};
    if (expand(selector, run, NULL, &start) || selector->type == SELECTOR_NAME)
        return start.length > 0 ? buf_take(&start) : NULL;
    const char *equals = strchr(buf_text(&start), '=');
    return equals ? text_copy_bytes(start.data, (size_t)(equals - start.data)) : NULL;
}

bool selector_applies(const struct selector *selector, enum docker_type type)
{
    if (!selector->value)
        return false;
    return selector->type == SELECTOR_LABEL ||
           (type == DOCKER_CONTAINER && docker_name_is_possible(selector->value));
}

bool selector_matches(const struct selector *selector, enum docker_type type,
                      const struct json *object)
{
    if (!selector_applies(selector, type))
        return false;
    if (selector->type == SELECTOR_LABEL)
        return docker_object_has_label(object, selector->value);
    return text_equal(docker_object_name(object), selector->value);
}
