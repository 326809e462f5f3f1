/* Reading YAML, and so JSON, into a tree with line numbers. libyaml is opened on first use. */
#pragma once

#include "helper/base/error.h"

#define YAML_MAX_DEPTH 32

/* Both count an alias as all that it stands for. */
#define YAML_MAX_BYTES (1 << 20)
#define YAML_MAX_NODES 20000

enum yaml_type {
    YAML_SCALAR,
    YAML_LIST,
    YAML_MAP,
};

struct yaml {
    enum yaml_type type;
    size_t line;     /* from 1 */
    const char *key; /* for a member of a map; else NULL */
    size_t key_line;
    const char *text;         /* of a scalar, as written: 010 and no are not converted; else NULL */
    bool is_plain;            /* a scalar with no quotes and no tag */
    bool has_braces;          /* a map that is written {like: this} */
    const struct yaml *first; /* the first item of a list or map */
    const struct yaml *next;  /* the next item beside this one */
};

/* Parses one document, and resolves its aliases and merge keys. Refuses duplicate keys, NULs and
 * tags that are not YAML's own, as "NAME:LINE: ...". The result does not point into `source`.
 * With no document at all, the code is ENODATA. */
int yaml_parse(const char *name, const char *source, size_t length, struct yaml **document,
               struct error *error);

void yaml_free(struct yaml *document);

/* Sets an error of the form "NAME:LINE: ...", and returns -EINVAL. */
int yaml_refuse(struct error *error, const char *name, size_t line, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The member named `key`; NULL if there is none, or if `map` is no map. */
const struct yaml *yaml_get(const struct yaml *map, const char *key);

/* These go through the items of a list. Any other value is its own only item, and null has none. */
const struct yaml *yaml_first_value(const struct yaml *values);
const struct yaml *yaml_next_value(const struct yaml *values, const struct yaml *value);

/* Whether the value is missing, left empty, or written as null. */
bool yaml_is_null(const struct yaml *value);

/* Whether the value is true, false, yes, no, on or off; if so it is stored. */
bool yaml_boolean(const struct yaml *value, bool *truth);
