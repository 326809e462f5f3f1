/* Writing JSON, on one line. In each call `key` is the member's name, or NULL outside an object.
 * Text of any bytes gives a valid document that is inert on a terminal: invalid UTF-8 becomes
 * U+FFFD and control characters are escaped. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/json.h"
#include "helper/base/texts.h"

/* Start from {.out = &buffer}. */
struct json_writer {
    struct buf *out;
    bool after_value;
};

void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);

/* Writes a name of any bytes. Its value is to follow, with NULL for `key`. */
void json_put_key(struct json_writer *writer, const char *key, size_t length);

/* Writes null for NULL. */
void json_put_text(struct json_writer *writer, const char *key, const char *text);
void json_put_bytes(struct json_writer *writer, const char *key, const char *bytes, size_t length);
void json_put_integer(struct json_writer *writer, const char *key, int64_t number);
void json_put_bool(struct json_writer *writer, const char *key, bool value);

/* An array, which is empty for NULL. */
void json_put_texts(struct json_writer *writer, const char *key, const struct texts *texts);

/* `json` is already a JSON value; null for NULL. */
void json_put_raw(struct json_writer *writer, const char *key, const char *json);

/* Writes a parsed value again; null for NULL. */
void json_put_value(struct json_writer *writer, const char *key, const struct json *value);
