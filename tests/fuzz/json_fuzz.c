/* A document that is accepted survives being written and read again, and any bytes can be written.
 */
#include <errno.h>

#include "helper/base/utf8.h"
#include "tests/fuzz/fuzz.h"

static bool are_equal(const struct json *a, const struct json *b)
{
    if (a->type != b->type || a->length != b->length ||
        (a->text && memcmp(a->text, b->text, a->length + 1) != 0))
        return false;
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (!same((struct bytes){a->key, a->key_length}, (struct bytes){b->key, b->key_length}) ||
            !are_equal(a, b))
            return false;
    return !a && !b;
}

/* Where a value is said to stand, there is a document that is just that value. */
static void check_value(struct bytes source, const struct json *value, int depth)
{
    AUTO_JSON *alone = NULL;
    CHECK(value->start < value->end && value->end <= source.length);
    CHECK(json_parse(source.data + value->start, value->end - value->start, &alone, NULL) == 0);
    CHECK(are_equal(value, alone));
    CHECK(value->text ? utf8_is_valid(value->text, value->length)
                      : value->type < JSON_ARRAY || depth <= JSON_MAX_DEPTH);
    for (const struct json *item = value->first; item; item = item->next) {
        if (item->key && strlen(item->key) == item->key_length)
            CHECK(json_get(value, item->key) == item);
        check_value(source, item, depth + 1);
    }
}

static void check_as_string(struct bytes input)
{
    AUTO_BUF written = {0};
    json_put_bytes(&(struct json_writer){.out = &written}, NULL, input.data, input.length);
    AUTO_JSON *string = parsed(&written);
    CHECK(is_inert(bytes_of(&written), ""));
    CHECK(same(input, (struct bytes){string->text, string->length}) ==
          utf8_is_valid(input.data, input.length));
}

void fuzz(struct bytes input)
{
    check_as_string(input);
    AUTO_JSON *document = NULL;
    struct error error = {0};
    int result = json_parse(input.data, input.length, &document, &error);
    if (result < 0) {
        CHECK(result == -EINVAL && !document && strstr(error.text, " at byte "));
        return;
    }
    CHECK(utf8_is_valid(input.data, input.length) && !memchr(input.data, 0, input.length));
    check_value(input, document, 1);
    AUTO_BUF written = {0};
    json_put_value(&(struct json_writer){.out = &written}, NULL, document);
    AUTO_JSON *again = parsed(&written);
    CHECK(are_equal(document, again) && is_inert(bytes_of(&written), ""));
}
