#include "supervisor/report/names.h"

bool names_find(const struct names *names, const char *name, size_t *number)
{
    struct hash_search search = {.hash = text_hash(TEXT_HASH_START, name)};
    while (hash_index_next(&names->index, &search)) {
        if (text_equal(names->texts.items[search.position], name)) {
            *number = search.position;
            return true;
        }
    }
    return false;
}

size_t names_number(struct names *names, const char *name)
{
    size_t number;
    if (names_find(names, name, &number))
        return number;
    hash_index_add(&names->index, text_hash(TEXT_HASH_START, name), names->texts.count);
    texts_add(&names->texts, name);
    return names->texts.count - 1;
}

void names_free(struct names *names)
{
    texts_free(&names->texts);
    hash_index_free(&names->index);
}
