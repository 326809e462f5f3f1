#include "helper/mask/heuristics.h"

#include <string.h>
#include <strings.h>

#include "helper/base/utf8.h"
#include "helper/mask/formats.h"
#include "helper/mask/secrets.h"

#define DIGITS "0123456789"
#define KEY_BYTES ASCII_ALPHANUMERIC "_-."
#define BLANKS " \t"
#define SPACES " \t\r\n"
#define QUOTES "\"'"

struct text {
    const char *bytes;
    size_t length;
};

/* A key, with the colon or equals sign after it. */
struct assignment {
    struct text key;
    char opening;  /* the quote just before the key, or 0 */
    bool in_prose; /* a bare word and a colon, which a sentence may have too */
    size_t value;
};

static bool is_one_of(struct text text, size_t at, const char *set)
{
    return at < text.length && text.bytes[at] && strchr(set, text.bytes[at]);
}

static size_t skip(struct text text, size_t at, const char *set)
{
    while (is_one_of(text, at, set))
        at++;
    return at;
}

static size_t skip_until(struct text text, size_t at, const char *set)
{
    while (at < text.length && !is_one_of(text, at, set))
        at++;
    return at;
}

static bool has_at(struct text text, size_t at, const char *word)
{
    size_t length = strlen(word);
    return at + length <= text.length && strncasecmp(text.bytes + at, word, length) == 0;
}

static bool contains(struct text text, const char *word)
{
    for (size_t at = 0; at < text.length; at++) {
        if ((text.bytes[at] | 0x20) == *word && has_at(text, at, word))
            return true;
    }
    return false;
}

static bool ends_with(struct text text, const char *word)
{
    return text.length >= strlen(word) && has_at(text, text.length - strlen(word), word);
}

bool heuristics_is_secret_key(const char *key, size_t length)
{
    struct text text = {key, length};
    return contains(text, "token") || contains(text, "secret") || contains(text, "password");
}

static bool names_secret(struct text key)
{
    static const char endings[][12] = {"apikey",      "api_key",    "api-key",    "accesskey",
                                       "access_key",  "access-key", "privatekey", "private_key",
                                       "private-key", "_passwd",    "passphrase"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with(key, endings[i]))
            return true;
    }
    return heuristics_is_secret_key(key.bytes, key.length);
}

/* Passes over a quote, with the backslashes that it has inside a JSON string. */
static size_t skip_quote(struct text text, size_t at)
{
    size_t quote = skip(text, at, "\\");
    return is_one_of(text, quote, QUOTES) ? quote + 1 : at;
}

static bool is_next_key(struct text text, size_t at)
{
    size_t start = skip_quote(text, at);
    size_t end = skip(text, start, KEY_BYTES);
    return end > start && is_one_of(text, skip_quote(text, end), ":=");
}

static bool read_assignment(struct text text, size_t start, size_t end, struct assignment *found)
{
    size_t closed = skip_quote(text, end);
    size_t sign = skip(text, closed, BLANKS);
    if (!is_one_of(text, sign, ":=") || has_at(text, sign, "::") || has_at(text, sign, "=="))
        return false;
    /* In a URL the word is a user or a host. */
    if (start >= 3 && has_at(text, start - 3, "://") && has_at(text, end, ":"))
        return false;
    size_t after = sign + (has_at(text, sign, "=>") || has_at(text, sign, ":=") ? 2 : 1);
    /* In `TOKEN= NEXT=1` the value is empty. */
    if (has_at(text, end, "= ") && is_next_key(text, end + 2))
        return false;
    *found = (struct assignment){
        .key = {text.bytes + start, end - start},
        .in_prose = after == sign + 1 && text.bytes[sign] == ':',
        .value = skip(text, after, BLANKS),
    };
    if (start > 0 && is_one_of(text, start - 1, QUOTES))
        found->opening = text.bytes[start - 1];
    return true;
}

/* The inside of the string whose opening quote spans `start` to `inside`. A quote that is escaped
 * n times over has 2^n - 1 backslashes, and each backslash before it adds twice 2^n. */
static struct span quoted_value(struct text text, size_t start, size_t inside)
{
    size_t width = inside - start;
    size_t backslashes = 0;
    size_t at = inside;
    for (; at < text.length && !is_one_of(text, at, "\r\n"); at++) {
        if (text.bytes[at] == text.bytes[inside - 1] && backslashes % (2 * width) == width - 1)
            return (struct span){inside, at - (width - 1)};
        backslashes = text.bytes[at] == '\\' ? backslashes + 1 : 0;
    }
    return (struct span){inside, at};
}

/* A password may hold punctuation, so that ends a bare value only where more syntax follows. */
static size_t bare_value_end(struct text text, size_t start)
{
    size_t least = has_at(text, start, MASK_TEXT) ? start + strlen(MASK_TEXT) : start;
    size_t end = skip_until(text, least, SPACES QUOTES ",;&");
    while (is_one_of(text, end, ",;&") && !is_next_key(text, end + 1))
        end = skip_until(text, end + 1, SPACES QUOTES ",;&");
    while (end > least && is_one_of(text, end - 1, ",;)]}\\"))
        end--;
    return end;
}

static bool is_no_value(struct text value)
{
    static const char *const words[] = {"null", "none", "nil", "true", "false", "undefined"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (value.length == strlen(words[i]) && has_at(value, 0, words[i]))
            return true;
    }
    return false;
}

/* As in "invalid token: expected a digit": a plain word, and then more that is not a key. */
static bool is_sentence(struct text text, struct span value)
{
    size_t end = (size_t)value.end;
    size_t word_end = skip(text, (size_t)value.start + 1, "abcdefghijklmnopqrstuvwxyz");
    return word_end == end && end - value.start <= 12 && !is_one_of(text, value.start, DIGITS) &&
           has_at(text, end, " ") && is_one_of(text, end + 1, ASCII_ALPHANUMERIC) &&
           !is_next_key(text, end + 1);
}

/* As in `max_tokens=4096`, or the line number in `secrets.py:12`. */
static bool is_count(const struct assignment *assignment, struct text value)
{
    size_t digits = skip(value, 0, DIGITS);
    if (digits == 0)
        return false;
    if (digits == value.length && contains(assignment->key, "tokens"))
        return true;
    return value.bytes[-1] == ':' && memchr(assignment->key.bytes, '.', assignment->key.length) &&
           (digits == value.length || value.bytes[digits] == ':');
}

static struct span bare_value(struct text text, const struct assignment *assignment)
{
    size_t start = assignment->value;
    struct span none = {start, start};
    if (is_one_of(text, start, "{[") && !has_at(text, start, MASK_TEXT))
        return none;
    struct span span = {start, bare_value_end(text, start)};
    struct text value = {text.bytes + start, (size_t)span.end - start};
    bool harmless = is_no_value(value) || is_count(assignment, value) ||
                    (assignment->in_prose && is_sentence(text, span));
    return harmless ? (struct span){span.end, span.end} : span;
}

/* A scheme and its credentials, which go on for as long as a comma follows. */
static struct span bare_authorization(struct text text, const struct assignment *assignment)
{
    const char stops[] = {' ', '\t', '\r', '\n', assignment->opening, '\0'};
    size_t end = skip_until(text, assignment->value, stops);
    if (end - assignment->value == strlen(MASK_TEXT) && has_at(text, assignment->value, MASK_TEXT))
        return (struct span){end, end};
    if (is_no_value((struct text){text.bytes + assignment->value,
                                  skip(text, assignment->value, KEY_BYTES) - assignment->value}))
        return (struct span){end, end};
    do {
        size_t word = skip(text, end, BLANKS);
        size_t word_end = skip_until(text, word, stops);
        if (word_end == word)
            break;
        end = word_end;
    } while (text.bytes[end - 1] == ',');
    return (struct span){assignment->value, end};
}

/* As in `--token a1b2c3d4`. Usage texts and messages have words there, so it needs a digit. */
static struct span option_value(struct text text, size_t start, size_t end)
{
    struct text key = {text.bytes + start, end - start};
    struct span none = {end, end};
    if (!has_at(key, 0, "--") || !has_at(text, end, " ") || !names_secret(key) ||
        !(ends_with(key, "token") || ends_with(key, "secret") || ends_with(key, "password") ||
          ends_with(key, "key")))
        return none;
    size_t first = skip_quote(text, end + 1);
    struct text value = {text.bytes + first, skip_until(text, first, SPACES QUOTES) - first};
    if (value.length < 8 || is_one_of(value, 0, "-/$<[") ||
        skip_until(value, 0, DIGITS) == value.length)
        return none;
    return (struct span){first, first + value.length};
}

/* The value to mask after the word from `start` to `end`; empty, where to go on, if none. */
static struct span value_after(struct text text, size_t start, size_t end)
{
    struct assignment assignment;
    struct span none = {end, end};
    if (!read_assignment(text, start, end, &assignment))
        return option_value(text, start, end);
    bool authorization = ends_with(assignment.key, "authorization");
    if (!authorization && !names_secret(assignment.key))
        return none;
    size_t inside = skip_quote(text, assignment.value);
    if (inside > assignment.value)
        return quoted_value(text, assignment.value, inside);
    return authorization ? bare_authorization(text, &assignment) : bare_value(text, &assignment);
}

struct listener {
    void (*found)(void *, const struct heuristic_match *);
    void *context;
};

static void find_values(struct text text, struct listener listener)
{
    for (size_t at = skip_until(text, 0, KEY_BYTES); at < text.length;) {
        size_t end = skip(text, at, KEY_BYTES);
        struct span value = value_after(text, at, end);
        if (value.start < value.end) {
            struct heuristic_match match = {text.bytes + at, end - at, text.bytes + value.start,
                                            (size_t)(value.end - value.start),
                                            is_one_of(text, (size_t)value.start - 1, QUOTES)};
            listener.found(listener.context, &match);
        }
        at = skip_until(text, (size_t)value.end, KEY_BYTES);
    }
}

/* The password runs from the first colon to the last at sign of the authority at `start`. */
static void find_password(struct text text, size_t start, struct listener listener)
{
    size_t length = skip_until(text, start, SPACES "/\"") - start;
    const char *colon = memchr(text.bytes + start, ':', length);
    const char *sign = memrchr(text.bytes + start, '@', length);
    if (!colon || !sign || sign <= colon + 1)
        return;
    struct heuristic_match match = {"password", strlen("password"), colon + 1,
                                    (size_t)(sign - colon - 1), true};
    listener.found(listener.context, &match);
}

static void find_url_passwords(struct text text, struct listener listener)
{
    for (size_t at = 0; at < text.length; at++) {
        if (text.bytes[at] != ':')
            continue;
        size_t first = skip(text, at + 1, "\\");
        if (!has_at(text, first, "/"))
            continue;
        size_t second = skip(text, first + 1, "\\");
        if (has_at(text, second, "/"))
            find_password(text, second + 1, listener);
    }
}

void heuristics_each(const char *bytes, size_t length,
                     void (*found)(void *, const struct heuristic_match *), void *context)
{
    find_values((struct text){bytes, length}, (struct listener){found, context});
    find_url_passwords((struct text){bytes, length}, (struct listener){found, context});
}

struct collector {
    const char *bytes;
    struct spans *spans;
};

static void collect(void *context, const struct heuristic_match *match)
{
    const struct collector *collector = context;
    uint64_t start = (uint64_t)(match->value - collector->bytes);
    spans_add(collector->spans, start, start + match->value_length);
}

/* Each search has a list of its own, since adding is cheap only at the end. */
void heuristics_find(const char *bytes, size_t length, struct spans *found)
{
    struct text text = {bytes, length};
    AUTO_SPANS passwords = {0};
    AUTO_SPANS tokens = {0};
    find_values(text, (struct listener){collect, &(struct collector){bytes, found}});
    find_url_passwords(text, (struct listener){collect, &(struct collector){bytes, &passwords}});
    formats_find(bytes, length, &tokens);
    spans_merge(found, &passwords);
    spans_merge(found, &tokens);
}
