/* One line of the journal: named strings. Start from {0}. */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"
#include "helper/mask/secrets.h"

/* The field that a record has in the file when one of its values was masked. */
#define RECORD_MASKED "masked"

enum field_use {
    FIELD_EXACT,
    FIELD_TEXT,
    FIELD_MESSAGE,
};

struct field {
    char *name;
    const char *value; /* in the same allocation */
    enum field_use use;
};

struct record {
    struct field *fields;
    size_t count;
};

#define AUTO_RECORD __attribute__((cleanup(record_free))) struct record

void record_free(struct record *record);

/* Adds a value that is never masked: one that custody made up, or an address or id that a later
 * release needs. A NULL value adds nothing. */
void record_add(struct record *record, const char *name, const char *value);
void record_add_number(struct record *record, const char *name, int64_t value);

/* Adds text from the user or the helper. If it holds a secret, it is masked in the file, and only
 * the process that added it can still act on the record. */
void record_add_text(struct record *record, const char *name, const char *value);

/* Adds text that is only ever shown. It is masked in the file, and the record stays usable. */
void record_add_message(struct record *record, const char *name, const char *value);

/* The value, or NULL. Takes a NULL record. */
const char *record_get(const struct record *record, const char *name);
int64_t record_number(const struct record *record, const char *name, int64_t fallback);

void record_copy(struct record *copy, const struct record *record);

/* Adds the record to `out` as one JSON line. Values of any bytes come back exactly. */
void record_encode(const struct record *record, struct secrets *secrets, struct buf *out);
int record_decode(struct record *record, const char *line, size_t length);
