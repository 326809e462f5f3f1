/* Reading JSON. jsmn finds the tokens; this wrapper holds them to RFC 8259 and decodes them.
 * It never exits: when memory runs out it returns -ENOMEM. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "helper/base/error.h"

#define JSON_MAX_DEPTH 32

enum json_type {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json {
    enum json_type type;
    const char *key; /* the decoded name, for a member of an object; else NULL */
    size_t key_length;
    const char *text; /* a decoded string, which may hold NULs, or a number as written; else NULL */
    size_t length;    /* of `text`; or how many items an array or object has */
    size_t start;     /* where the value stands in the source, quotes and brackets included */
    size_t end;
    const struct json *first; /* the first item of an array or object */
    const struct json *next;  /* the next item beside this one */
};

#define AUTO_JSON __attribute__((cleanup(json_free_at))) struct json

/* Parses one whole document, in time linear in its length. Refuses invalid UTF-8, lone
 * surrogates, duplicate keys and nesting past JSON_MAX_DEPTH with -EINVAL and the byte offset.
 * The result does not point into `source`. */
int json_parse(const char *source, size_t length, struct json **document, struct error *error);

/* The same with another limit, for a document that wraps one of the usual depth. */
int json_parse_to_depth(const char *source, size_t length, int depth, struct json **document,
                        struct error *error);

void json_free(struct json *document);
void json_free_at(struct json **document);

/* These take NULL or a value of the wrong type, so that look-ups can be chained. */

/* The member named `key`, or NULL. */
const struct json *json_get(const struct json *object, const char *key);

/* The first item of an array or object, or NULL. */
const struct json *json_first(const struct json *container);

/* The string; NULL if it is not one or holds a NUL. */
const char *json_text(const struct json *value);

/* A member's name; NULL if it is no member or the name holds a NUL. */
const char *json_key(const struct json *member);

/* Whether the value is a whole number that fits; if so it is stored. */
bool json_integer(const struct json *value, int64_t *number);

bool json_is(const struct json *value, enum json_type type);
