#include "teardown/journal/record.h"

#include <errno.h>
#include <string.h>

#include "helper/base/json_writer.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"
#include "helper/base/utf8.h"
#include "helper/mask/formats.h"

void record_free(struct record *record)
{
    for (size_t i = 0; i < record->count; i++)
        free(record->fields[i].name);
    free(record->fields);
    *record = (struct record){0};
}

static void add_field(struct record *record, const char *name, const char *value,
                      enum field_use use)
{
    if (!value)
        return;
    size_t name_size = strlen(name) + 1;
    size_t value_size = strlen(value) + 1;
    char *both = memory_resize(NULL, name_size + value_size, 1);
    memcpy(both, name, name_size);
    memcpy(both + name_size, value, value_size);
    record->fields = memory_grow(record->fields, record->count, sizeof *record->fields);
    record->fields[record->count++] = (struct field){both, both + name_size, use};
}

void record_add(struct record *record, const char *name, const char *value)
{
    add_field(record, name, value, FIELD_EXACT);
}

void record_add_number(struct record *record, const char *name, int64_t value)
{
    add_field(record, name, number_text(value).text, FIELD_EXACT);
}

void record_add_text(struct record *record, const char *name, const char *value)
{
    add_field(record, name, value, FIELD_TEXT);
}

void record_add_message(struct record *record, const char *name, const char *value)
{
    add_field(record, name, value, FIELD_MESSAGE);
}

const char *record_get(const struct record *record, const char *name)
{
    for (size_t i = 0; record && i < record->count; i++)
        if (strcmp(record->fields[i].name, name) == 0)
            return record->fields[i].value;
    return NULL;
}

int64_t record_number(const struct record *record, const char *name, int64_t fallback)
{
    const char *text = record_get(record, name);
    if (text)
        parse_number(text, 0, INT64_MAX, &fallback);
    return fallback;
}

void record_copy(struct record *copy, const struct record *record)
{
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        add_field(copy, field->name, field->value, field->use);
    }
}

/* A path need not be UTF-8, and a JSON string must be: such a value becomes an array of bytes. */
static void put_exactly(struct json_writer *writer, const char *name, const char *value)
{
    if (utf8_is_valid(value, strlen(value))) {
        json_put_text(writer, name, value);
        return;
    }
    json_begin_array(writer, name);
    for (; *value; value++)
        json_put_integer(writer, NULL, (unsigned char)*value);
    json_end_array(writer);
}

/* The heuristics are not used: `PASSWORD=$X` is no secret, and masking it would make the record
 * useless. */
static void mask_text(struct secrets *secrets, const char *text, struct buf *out)
{
    AUTO_BUF masked = {0};
    mask_secrets(secrets, text, strlen(text), &masked);
    struct format_filter *filter = format_filter_new();
    format_filter_feed(filter, buf_text(&masked), masked.length, out);
    format_filter_finish(filter, out);
    format_filter_free(filter);
}

void record_encode(const struct record *record, struct secrets *secrets, struct buf *out)
{
    struct json_writer writer = {.out = out};
    bool was_masked = false;
    json_begin_object(&writer, NULL);
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        AUTO_BUF masked = {0};
        if (field->use == FIELD_MESSAGE) {
            mask_message(secrets, field->value, strlen(field->value), &masked);
        } else if (field->use == FIELD_TEXT) {
            mask_text(secrets, field->value, &masked);
            was_masked = was_masked || !text_equal(buf_text(&masked), field->value);
        }
        put_exactly(&writer, field->name,
                    field->use == FIELD_EXACT ? field->value : buf_text(&masked));
    }
    if (was_masked)
        json_put_text(&writer, RECORD_MASKED, "1");
    json_end_object(&writer);
    buf_add_byte(out, '\n');
}

/* Adds the bytes of a value. False if a C string cannot hold them: a part would name something
 * else. */
static bool get_exactly(const struct json *value, struct buf *bytes)
{
    int64_t byte = 0;
    for (const struct json *item = json_first(value); item; item = item->next) {
        if (!json_integer(item, &byte) || byte < 1 || byte > UINT8_MAX)
            return false;
        buf_add_byte(bytes, (char)byte);
    }
    return !value->text || strlen(value->text) == value->length;
}

int record_decode(struct record *record, const char *line, size_t length)
{
    AUTO_JSON *object = NULL;
    if (json_parse(line, length, &object, NULL) < 0 || !json_is(object, JSON_OBJECT))
        return -EINVAL;
    for (const struct json *member = json_first(object); member; member = member->next) {
        AUTO_BUF bytes = {0};
        if (!json_key(member) || !get_exactly(member, &bytes))
            return -EINVAL;
        record_add(record, member->key, member->text ? member->text : bytes.data);
    }
    return 0;
}
