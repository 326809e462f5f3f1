#include "helper/base/json.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/* Not JSMN_STRICT: that refuses a document that is one bare number, and is still too lax. */
#define JSMN_STATIC
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#include "helper/base/escape.h"

/* jsmn ignores commas and colons, so the reader walks the source beside the tokens. */
struct reader {
    int max_depth;
    const char *source;
    size_t length;
    size_t at;
    jsmn_parser lexer;
    jsmntok_t *tokens;
    size_t token_count;
    struct json *free_node; /* the nodes, then their texts, share one allocation */
    char *free_text;
    const struct json **members; /* room to sort one object's members */
    struct error *error;
};

static int refuse(const struct reader *reader, const char *why)
{
    return error_set(reader->error, EINVAL, "%s at byte %zu", why, reader->at);
}

static char peek(const struct reader *reader)
{
    return reader->at < reader->length ? reader->source[reader->at] : '\0';
}

static bool accept_any(struct reader *reader, const char *bytes)
{
    bool found = peek(reader) && strchr(bytes, peek(reader));
    reader->at += found;
    return found;
}

static bool accept_run(struct reader *reader, const char *bytes)
{
    size_t start = reader->at;
    while (accept_any(reader, bytes))
        continue;
    return reader->at > start;
}

static void skip_space(struct reader *reader)
{
    accept_run(reader, " \t\r\n");
}

static bool accept_punctuation(struct reader *reader, const char *punctuation)
{
    skip_space(reader);
    return accept_any(reader, punctuation);
}

/* The token that begins here, or NULL. jsmn is given room for one more token at a time, so it
 * never runs on into nesting that will be refused, where it takes quadratic time. */
static const jsmntok_t *next_token(struct reader *reader)
{
    unsigned index = reader->lexer.toknext;
    if (index == reader->token_count)
        return NULL;
    jsmn_parse(&reader->lexer, reader->source, reader->length, reader->tokens, index + 1);
    if (reader->lexer.toknext == index)
        return NULL;
    const jsmntok_t *token = &reader->tokens[index];
    return (size_t)token->start - (token->type == JSMN_STRING) == reader->at ? token : NULL;
}

static void keep_text(struct reader *reader, const char *bytes, size_t length)
{
    memcpy(reader->free_text, bytes, length);
    reader->free_text += length;
}

static int read_character(struct reader *reader, size_t end)
{
    const char *text = reader->source + reader->at;
    if (*text == '\\') {
        struct escape escape;
        if (escape_read_json(text, end - reader->at, &escape) != ESCAPE_OK)
            return refuse(reader, "a bad escape or lone surrogate");
        keep_text(reader, escape.bytes, escape.length);
        reader->at += escape.width;
        return 0;
    }
    uint32_t character;
    size_t size = utf8_decode(text, end - reader->at, &character);
    if (size == 0)
        return refuse(reader, "invalid UTF-8");
    if (character < 0x20)
        return refuse(reader, "a control character in a string");
    keep_text(reader, text, size);
    reader->at += size;
    return 0;
}

static int read_string(struct reader *reader, const jsmntok_t *token, const char **text,
                       size_t *length)
{
    *text = reader->free_text;
    for (reader->at++; reader->at < (size_t)token->end;) {
        int result = read_character(reader, (size_t)token->end);
        if (result < 0)
            return result;
    }
    reader->at++;
    *length = (size_t)(reader->free_text++ - *text);
    return 0;
}

static bool accept_number(struct reader *reader)
{
    static const char digits[] = "0123456789";
    accept_any(reader, "-");
    if (!accept_any(reader, "0") && !accept_run(reader, digits))
        return false;
    if (accept_any(reader, ".") && !accept_run(reader, digits))
        return false;
    if (!accept_any(reader, "eE"))
        return true;
    accept_any(reader, "+-");
    return accept_run(reader, digits);
}

static int read_primitive(struct reader *reader, const jsmntok_t *token, struct json *value)
{
    static const struct {
        const char *word;
        enum json_type type;
    } literals[] = {{"null", JSON_NULL}, {"false", JSON_FALSE}, {"true", JSON_TRUE}};
    const char *text = reader->source + token->start;
    size_t length = (size_t)(token->end - token->start);
    for (size_t i = 0; i < COUNT_OF(literals); i++) {
        if (strlen(literals[i].word) == length && memcmp(literals[i].word, text, length) == 0) {
            value->type = literals[i].type;
            reader->at += length;
            return 0;
        }
    }
    if (!accept_number(reader) || reader->at != (size_t)token->end) {
        reader->at = value->start;
        return refuse(reader, "expected a value");
    }
    value->type = JSON_NUMBER;
    value->text = reader->free_text;
    value->length = length;
    keep_text(reader, text, length);
    reader->free_text++;
    return 0;
}

static int read_key(struct reader *reader, struct json *member)
{
    skip_space(reader);
    const jsmntok_t *token = next_token(reader);
    if (!token || token->type != JSMN_STRING)
        return refuse(reader, "expected a key in double quotes");
    int result = read_string(reader, token, &member->key, &member->key_length);
    if (result < 0)
        return result;
    return accept_punctuation(reader, ":") ? 0 : refuse(reader, "expected ':'");
}

static int compare_keys(const void *left, const void *right)
{
    const struct json *a = *(const struct json *const *)left;
    const struct json *b = *(const struct json *const *)right;
    if (a->key_length != b->key_length)
        return a->key_length < b->key_length ? -1 : 1;
    return memcmp(a->key, b->key, a->key_length);
}

static int check_keys_differ(struct reader *reader, const struct json *object)
{
    const struct json **members = reader->members;
    size_t count = 0;
    for (const struct json *member = object->first; member; member = member->next)
        members[count++] = member;
    qsort(members, count, sizeof(const struct json *), compare_keys);
    for (size_t i = 1; i < count; i++) {
        if (compare_keys(&members[i - 1], &members[i]) == 0) {
            reader->at = (members[i] > members[i - 1] ? members[i] : members[i - 1])->start;
            return refuse(reader, "a duplicate key for the value");
        }
    }
    return 0;
}

static int read_value(struct reader *reader, struct json *value, int depth);

static int read_items(struct reader *reader, struct json *container, int depth)
{
    bool is_object = container->type == JSON_OBJECT;
    const char *closer = is_object ? "}" : "]";
    if (depth > reader->max_depth)
        return refuse(reader, "nesting too deep");
    reader->at++;
    if (accept_punctuation(reader, closer))
        return 0;
    const struct json **link = &container->first;
    do {
        struct json *item = reader->free_node++;
        int result = is_object ? read_key(reader, item) : 0;
        if (result == 0)
            result = read_value(reader, item, depth);
        if (result < 0)
            return result;
        *link = item;
        link = &item->next;
        container->length++;
    } while (accept_punctuation(reader, ","));
    if (!accept_punctuation(reader, closer))
        return refuse(reader, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return is_object ? check_keys_differ(reader, container) : 0;
}

/* `depth` counts the containers around the value. */
static int read_value(struct reader *reader, struct json *value, int depth)
{
    skip_space(reader);
    value->start = reader->at;
    const jsmntok_t *token = next_token(reader);
    if (!token)
        return refuse(reader, "expected a value");
    int result;
    if (token->type == JSMN_PRIMITIVE) {
        result = read_primitive(reader, token, value);
    } else if (token->type == JSMN_STRING) {
        value->type = JSON_STRING;
        result = read_string(reader, token, &value->text, &value->length);
    } else {
        value->type = token->type == JSMN_OBJECT ? JSON_OBJECT : JSON_ARRAY;
        result = read_items(reader, value, depth + 1);
    }
    value->end = reader->at;
    return result;
}

static int count_tokens(struct reader *reader)
{
    jsmn_parser counter;
    jsmn_init(&counter);
    int count = jsmn_parse(&counter, reader->source, reader->length, NULL, 0);
    if (count >= 0) {
        reader->token_count = (size_t)count;
        return 0;
    }
    reader->at = counter.pos;
    if (count == JSMN_ERROR_PART)
        return refuse(reader, "an unfinished string");
    return refuse(reader, peek(reader) == '"' ? "a bad escape in the string" : "unexpected text");
}

static int read_document(struct reader *reader)
{
    jsmn_init(&reader->lexer);
    int result = read_value(reader, reader->free_node++, 0);
    if (result < 0)
        return result;
    skip_space(reader);
    return reader->at == reader->length ? 0 : refuse(reader, "more text after the value");
}

int json_parse(const char *source, size_t length, struct json **document, struct error *error)
{
    return json_parse_to_depth(source, length, JSON_MAX_DEPTH, document, error);
}

int json_parse_to_depth(const char *source, size_t length, int depth, struct json **document,
                        struct error *error)
{
    /* Keeps jsmn's int offsets, and the sizes below, from overflowing. */
    if (length >= INT_MAX || length >= SIZE_MAX / (2 * sizeof(struct json)))
        return error_set(error, EINVAL, "a document of %zu bytes is too long", length);
    struct reader reader = {.max_depth = depth, .source = source, .length = length, .error = error};
    int result = count_tokens(&reader);
    if (result < 0)
        return result;

    /* One spare node, for a value that turns out to be missing. Decoding never lengthens text. */
    size_t count = reader.token_count + 1;
    AUTO_FREE struct json *nodes = memory_new(count * sizeof *nodes + length + count);
    AUTO_FREE jsmntok_t *tokens = memory_resize(NULL, count, sizeof *tokens);
    AUTO_FREE const struct json **members = memory_resize(NULL, count, sizeof(struct json *));
    if (!nodes || !tokens || !members)
        return error_set(error, ENOMEM, "out of memory for %zu bytes of JSON", length);
    reader.tokens = tokens;
    reader.members = members;
    reader.free_node = nodes;
    reader.free_text = (char *)(nodes + count);
    result = read_document(&reader);
    if (result == 0) {
        *document = nodes;
        nodes = NULL;
    }
    return result;
}

void json_free(struct json *document)
{
    free(document);
}

void json_free_at(struct json **document)
{
    json_free(*document);
}

const struct json *json_get(const struct json *object, const char *key)
{
    if (!json_is(object, JSON_OBJECT))
        return NULL;
    size_t length = strlen(key);
    const struct json *member = object->first;
    while (member && (member->key_length != length || memcmp(member->key, key, length) != 0))
        member = member->next;
    return member;
}

const struct json *json_first(const struct json *container)
{
    return container ? container->first : NULL;
}

const char *json_text(const struct json *value)
{
    return json_is(value, JSON_STRING) && strlen(value->text) == value->length ? value->text : NULL;
}

const char *json_key(const struct json *member)
{
    return member && member->key && strlen(member->key) == member->key_length ? member->key : NULL;
}

bool json_integer(const struct json *value, int64_t *number)
{
    if (!json_is(value, JSON_NUMBER))
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(value->text, &end, 10);
    if (errno || *end)
        return false;
    *number = parsed;
    return true;
}

bool json_is(const struct json *value, enum json_type type)
{
    return value && value->type == type;
}
