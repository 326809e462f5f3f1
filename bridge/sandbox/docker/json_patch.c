#include "bridge/sandbox/docker/json_patch.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

static bool is_table(const char *name)
{
    static const char *const tables[] = {"Labels", "Sysctls", "Tmpfs", "StorageOpt", "Annotations"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (strcasecmp(name, tables[i]) == 0)
            return true;
    return false;
}

/* Returns whether the last name is within a table. */
static bool split_path(const char *path, struct texts *names)
{
    for (bool in_table = false;;) {
        size_t length = in_table ? strlen(path) : strcspn(path, ".");
        texts_adopt(names, text_copy_bytes(path, length));
        if (!path[length])
            return in_table;
        in_table = is_table(names->items[names->count - 1]);
        path += length + 1;
    }
}

/* Engines match a field's name in any case. Returns the member that was left out. */
static const struct json *copy_others(struct json_writer *writer, const struct json *object,
                                      const char *name, bool is_exact)
{
    const struct json *replaced = NULL;
    const struct json *member = json_is(object, JSON_OBJECT) ? json_first(object) : NULL;
    for (; member; member = member->next) {
        if ((is_exact ? strcmp : strcasecmp)(member->key, name) == 0)
            replaced = member;
        else
            json_put_value(writer, member->key, member);
    }
    return replaced;
}

int json_patch(struct buf *document, const char *setting, struct error *error)
{
    AUTO_FREE char *path = text_copy_bytes(setting, strcspn(setting, "="));
    const char *text = setting + strlen(path) + 1;
    AUTO_TEXTS names = {0};
    bool in_table = split_path(path, &names);
    if (texts_contain(&names, ""))
        return error_set(error, EINVAL, "--set %s: a name is missing from the path", path);
    AUTO_JSON *before = NULL;
    AUTO_JSON *value = NULL;
    if (json_parse(document->data, document->length, &before, error) < 0)
        return error_set(error, EINVAL, "cannot use a --set: %s", error->text);
    json_parse(text, strlen(text), &value, NULL);

    buf_resize(document, 0);
    struct json_writer writer = {.out = document};
    const struct json *object = before;
    for (size_t i = 0; i < names.count; i++) {
        json_begin_object(&writer, i ? names.items[i - 1] : NULL);
        object = copy_others(&writer, object, names.items[i], in_table && i + 1 == names.count);
    }
    if (value && (!in_table || json_is(value, JSON_STRING)))
        json_put_value(&writer, names.items[names.count - 1], value);
    else
        json_put_text(&writer, names.items[names.count - 1], text);
    for (size_t i = 0; i < names.count; i++)
        json_end_object(&writer);
    return 0;
}
