#include "bridge/sandbox/json_patch.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "helper/base/json_writer.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

struct patch {
    const struct json_names *names;
    struct texts path;
    bool ends_in_table;
    struct json_writer writer;
};

static bool is_same(const char *a, const char *b, bool ignores_case)
{
    return (ignores_case ? strcasecmp : strcmp)(a, b) == 0;
}

static bool is_table(const struct json_names *names, const char *name)
{
    AUTO_TEXTS tables = {0};
    texts_split(&tables, names->tables, " ");
    for (size_t i = 0; i < tables.count; i++)
        if (is_same(name, tables.items[i], names->ignores_case))
            return true;
    return false;
}

static void split_path(struct patch *patch, const char *path)
{
    for (;;) {
        size_t length = patch->ends_in_table ? strlen(path) : strcspn(path, ".");
        texts_adopt(&patch->path, text_copy_bytes(path, length));
        if (!path[length])
            return;
        patch->ends_in_table = is_table(patch->names, patch->path.items[patch->path.count - 1]);
        path += length + 1;
    }
}

/* Where the path is at one depth. */
struct level {
    bool is_list;
    const struct json *replaced; /* or NULL */
};

static struct level open_object(struct patch *patch, const struct json *object, size_t depth)
{
    const char *name = patch->path.items[depth];
    bool is_exact = patch->ends_in_table && depth + 1 == patch->path.count;
    struct level level = {0};
    json_begin_object(&patch->writer, NULL);
    const struct json *member = json_is(object, JSON_OBJECT) ? json_first(object) : NULL;
    for (; member; member = member->next) {
        if (is_same(member->key, name, patch->names->ignores_case && !is_exact))
            level.replaced = member;
        else
            json_put_value(&patch->writer, member->key, member);
    }
    json_put_key(&patch->writer, name, strlen(name));
    return level;
}

static struct level open_level(struct patch *patch, const struct json *value, size_t depth)
{
    const char *name = patch->path.items[depth];
    int64_t position = INT64_MAX;
    bool is_position = text_equal(name, "-") || parse_number(name, 0, INT64_MAX, &position);
    if (!is_position || json_is(value, JSON_OBJECT) ||
        (patch->ends_in_table && depth + 1 == patch->path.count))
        return open_object(patch, value, depth);
    json_begin_array(&patch->writer, NULL);
    const struct json *item = json_first(value);
    for (; item && position > 0; item = item->next, position--)
        json_put_value(&patch->writer, NULL, item);
    return (struct level){.is_list = true, .replaced = item};
}

static void close_level(struct patch *patch, const struct level *level)
{
    if (!level->is_list) {
        json_end_object(&patch->writer);
        return;
    }
    for (const struct json *item = level->replaced; item && item->next; item = item->next)
        json_put_value(&patch->writer, NULL, item->next);
    json_end_array(&patch->writer);
}

static void write_patched(struct patch *patch, const struct json *before, const char *text)
{
    AUTO_FREE struct level *levels = memory_resize(NULL, patch->path.count, sizeof *levels);
    for (size_t i = 0; i < patch->path.count; i++)
        levels[i] = open_level(patch, i ? levels[i - 1].replaced : before, i);
    AUTO_JSON *value = NULL;
    json_parse(text, strlen(text), &value, NULL);
    if (value && (!patch->ends_in_table || json_is(value, JSON_STRING)))
        json_put_value(&patch->writer, NULL, value);
    else
        json_put_text(&patch->writer, NULL, text);
    for (size_t i = patch->path.count; i > 0; i--)
        close_level(patch, &levels[i - 1]);
}

int json_patch(struct buf *document, const struct json_names *names, const char *setting,
               struct error *error)
{
    AUTO_FREE char *path = text_copy_bytes(setting, strcspn(setting, "="));
    AUTO_JSON *before = NULL;
    if (json_parse(document->data, document->length, &before, error) < 0)
        return error_set(error, EINVAL, "cannot use a --set: %s", error->text);
    struct patch patch = {.names = names, .writer.out = document};
    split_path(&patch, path);
    bool is_whole = !texts_contain(&patch.path, "");
    if (is_whole) {
        buf_resize(document, 0);
        write_patched(&patch, before, setting + strlen(path) + 1);
    }
    texts_free(&patch.path);
    return is_whole ? 0
                    : error_set(error, EINVAL, "--set %s: a name is missing from the path", path);
}
