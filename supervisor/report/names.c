#include "supervisor/report/names.h"

#include "helper/base/memory.h"

static uint32_t *find_slot(const struct names *names, const char *name)
{
    size_t at = (text_hash(TEXT_HASH_START, name) >> 32) % names->size;
    while (names->slots[at] && !text_equal(names->texts.items[names->slots[at] - 1], name))
        at = (at + 1) % names->size;
    return &names->slots[at];
}

static void enlarge(struct names *names)
{
    free(names->slots);
    names->size = names->size ? names->size * 2 : 16;
    names->slots = memory_new(names->size * sizeof *names->slots);
    for (size_t i = 0; i < names->texts.count; i++)
        *find_slot(names, names->texts.items[i]) = (uint32_t)i + 1;
}

size_t names_number(struct names *names, const char *name)
{
    if (names->texts.count * 2 >= names->size)
        enlarge(names);
    uint32_t *slot = find_slot(names, name);
    if (!*slot) {
        texts_add(&names->texts, name);
        *slot = (uint32_t)names->texts.count;
    }
    return *slot - 1;
}

void names_free(struct names *names)
{
    texts_free(&names->texts);
    free(names->slots);
}
