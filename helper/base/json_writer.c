#include "helper/base/json_writer.h"

#include <inttypes.h>
#include <string.h>

#include "helper/base/utf8.h"

static void add_character(struct buf *out, uint32_t character)
{
    static const char letters[] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't',
    };
    if (character < sizeof letters && letters[character])
        buf_add(out, (char[]){'\\', letters[character]}, 2);
    else if (utf8_is_control(character))
        buf_format(out, "\\u%04x", character);
    else
        utf8_encode(out, character);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void add_string(struct buf *out, const char *bytes, size_t length)
{
    buf_add_byte(out, '"');
    size_t added = 0;
    for (size_t at = 0; at < length;) {
        if (is_plain(bytes[at])) {
            at++;
            continue;
        }
        uint32_t character;
        buf_add(out, bytes + added, at - added);
        at += utf8_decode_lossy(bytes + at, length - at, &character);
        add_character(out, character);
        added = at;
    }
    if (added < length)
        buf_add(out, bytes + added, length - added);
    buf_add_byte(out, '"');
}

static void begin_member(struct json_writer *writer, const char *key, size_t key_length)
{
    if (writer->after_value)
        buf_add_byte(writer->out, ',');
    if (key) {
        add_string(writer->out, key, key_length);
        buf_add_byte(writer->out, ':');
    }
    writer->after_value = true;
}

static void begin_value(struct json_writer *writer, const char *key)
{
    begin_member(writer, key, key ? strlen(key) : 0);
}

static void add_bracket(struct json_writer *writer, char bracket)
{
    buf_add_byte(writer->out, bracket);
    writer->after_value = bracket == '}' || bracket == ']';
}

void json_begin_object(struct json_writer *writer, const char *key)
{
    begin_value(writer, key);
    add_bracket(writer, '{');
}

void json_end_object(struct json_writer *writer)
{
    add_bracket(writer, '}');
}

void json_begin_array(struct json_writer *writer, const char *key)
{
    begin_value(writer, key);
    add_bracket(writer, '[');
}

void json_end_array(struct json_writer *writer)
{
    add_bracket(writer, ']');
}

void json_put_key(struct json_writer *writer, const char *key, size_t length)
{
    begin_member(writer, key, length);
    writer->after_value = false;
}

void json_put_text(struct json_writer *writer, const char *key, const char *text)
{
    if (text)
        json_put_bytes(writer, key, text, strlen(text));
    else
        json_put_raw(writer, key, NULL);
}

void json_put_bytes(struct json_writer *writer, const char *key, const char *bytes, size_t length)
{
    begin_value(writer, key);
    add_string(writer->out, bytes, length);
}

void json_put_integer(struct json_writer *writer, const char *key, int64_t number)
{
    begin_value(writer, key);
    buf_format(writer->out, "%" PRId64, number);
}

void json_put_bool(struct json_writer *writer, const char *key, bool value)
{
    json_put_raw(writer, key, value ? "true" : "false");
}

void json_put_texts(struct json_writer *writer, const char *key, const struct texts *texts)
{
    json_begin_array(writer, key);
    for (size_t i = 0; texts && i < texts->count; i++)
        json_put_text(writer, NULL, texts->items[i]);
    json_end_array(writer);
}

void json_put_raw(struct json_writer *writer, const char *key, const char *json)
{
    begin_value(writer, key);
    buf_add_text(writer->out, json ? json : "null");
}

static void add_value(struct json_writer *writer, const struct json *value)
{
    static const char *const words[] = {
        [JSON_NULL] = "null", [JSON_FALSE] = "false", [JSON_TRUE] = "true"};
    switch (value->type) {
    case JSON_NULL:
    case JSON_FALSE:
    case JSON_TRUE:
        buf_add_text(writer->out, words[value->type]);
        break;
    case JSON_NUMBER:
        buf_add(writer->out, value->text, value->length);
        break;
    case JSON_STRING:
        add_string(writer->out, value->text, value->length);
        break;
    case JSON_ARRAY:
    case JSON_OBJECT:
        add_bracket(writer, value->type == JSON_ARRAY ? '[' : '{');
        for (const struct json *item = value->first; item; item = item->next) {
            begin_member(writer, item->key, item->key_length);
            add_value(writer, item);
        }
        add_bracket(writer, value->type == JSON_ARRAY ? ']' : '}');
        break;
    }
}

void json_put_value(struct json_writer *writer, const char *key, const struct json *value)
{
    begin_value(writer, key);
    add_value(writer, value ? value : &(struct json){.type = JSON_NULL});
}
