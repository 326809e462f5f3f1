#include "teardown/kinds/private.h"

#include "helper/base/file.h"

#define OWN "private"
#define OUTER "outer_private"

static const char *const path_fields[] = {"writable", "read_only", "emptied"};

static void add_paths(struct record *record, const char *field, const struct texts *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *name = text_format("%s_%zu", field, i);
        record_add_text(record, name, paths->items[i]);
    }
}

static int append(struct journal *journal, const char *field, int parts,
                  const struct shown_paths *paths, struct error *error)
{
    const struct texts *lists[] = {&paths->writable, &paths->read_only, &paths->emptied};
    AUTO_RECORD record = {0};
    AUTO_BUF names = {0};
    for (size_t i = 0; i < PRIVATE_PART_COUNT; i++)
        if (parts >> i & 1)
            buf_format(&names, "%s%s", names.length ? "," : "", private_part_names[i]);
    record_add(&record, field, names.data);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        add_paths(&record, path_fields[i], lists[i]);
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

/* Returns the parts, and adds to `paths`. A part that only a later version knows counts as all. */
static int recall(const struct journal *journal, const char *field, struct shown_paths *paths)
{
    const struct record *record = journal_last(journal, field);
    if (!record)
        return 0;
    struct texts *lists[] = {&paths->writable, &paths->read_only, &paths->emptied};
    for (size_t i = 0; i < record->count; i++)
        for (size_t j = 0; j < COUNT_OF(lists); j++)
            if (text_after(record->fields[i].name, path_fields[j]))
                texts_add(lists[j], record->fields[i].value);
    AUTO_TEXTS names = {0};
    texts_add(&names, record_get(record, field));
    int parts = private_parse(&names, NULL);
    return parts < 0 ? PRIVATE_ALL : parts;
}

int private_record(struct journal *journal, int parts, const struct shown_paths *paths,
                   struct error *error)
{
    return append(journal, OWN, parts, paths, error);
}

int private_record_outer(struct journal *journal, struct journal *outer, struct error *error)
{
    AUTO_SHOWN_PATHS paths = {0};
    journal_read(outer);
    int parts = recall(outer, OUTER, &paths);
    parts |= recall(outer, OWN, &paths);
    return parts ? append(journal, OUTER, parts, &paths, error) : 0;
}

void private_add_scope(const struct journal *journal, struct texts *scope)
{
    AUTO_SHOWN_PATHS paths = {0};
    int parts = recall(journal, OWN, &paths);
    for (size_t i = 0; i < PRIVATE_PART_COUNT; i++) {
        AUTO_FREE char *name = parts >> i & 1 ? TEXT_JOIN("private_", private_part_names[i]) : NULL;
        if (name && !texts_contain(scope, name))
            texts_add(scope, name);
    }
}

static int recall_lost(const struct journal *journal, bool is_inside, struct shown_paths *paths)
{
    int parts = recall(journal, OWN, paths);
    return is_inside ? parts : parts | recall(journal, OUTER, paths);
}

bool private_lost_mounts(const struct journal *journal, bool is_inside)
{
    AUTO_SHOWN_PATHS paths = {0};
    return recall_lost(journal, is_inside, &paths) & PRIVATE_MOUNTS;
}

int private_recreate(const struct journal *journal, bool is_inside, int directory,
                     struct private_namespaces **namespaces, struct error *error)
{
    AUTO_SHOWN_PATHS paths = {0};
    int parts = recall_lost(journal, is_inside, &paths);
    *namespaces = parts ? private_create(parts, &paths, directory, error) : NULL;
    return parts && !*namespaces ? -error->code : 0;
}

bool private_outer_hides(const struct journal *journal, const char *path)
{
    AUTO_SHOWN_PATHS paths = {0};
    int parts = recall(journal, OUTER, &paths);
    for (size_t i = 0; i < paths.writable.count; i++)
        if (path_is_below(path, paths.writable.items[i]) &&
            (path_is_below(paths.writable.items[i], "/tmp") ||
             path_is_below(paths.writable.items[i], "/dev/shm")))
            return false;
    return ((parts & PRIVATE_TMP) && path_is_below(path, "/tmp")) ||
           ((parts & PRIVATE_IPC) && path_is_below(path, "/dev/shm"));
}
