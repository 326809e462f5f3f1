#include "helper/base/texts.h"

#include <string.h>

#include "helper/base/memory.h"

void texts_free(struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
    *texts = (struct texts){0};
}

void texts_adopt(struct texts *texts, char *text)
{
    size_t slots_used = texts->items ? texts->count + 1 : 0;
    texts->items = memory_grow(texts->items, slots_used, sizeof *texts->items);
    texts->items[texts->count++] = text;
    texts->items[texts->count] = NULL;
}

void texts_add(struct texts *texts, const char *text)
{
    texts_adopt(texts, text_copy(text));
}

void texts_add_option(struct texts *argv, const char *option, const char *value)
{
    if (value) {
        texts_add(argv, option);
        texts_add(argv, value);
    }
}

void texts_split(struct texts *texts, const char *text, const char *separators)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        texts_adopt(texts, text_copy_bytes(text, length));
        text += length;
    }
}

void texts_remove(struct texts *texts, const char *text)
{
    for (size_t i = texts->count; i > 0; i--) {
        if (text_equal(texts->items[i - 1], text)) {
            free(texts->items[i - 1]);
            memmove(&texts->items[i - 1], &texts->items[i],
                    (texts->count-- - i + 1) * sizeof(char *));
            return;
        }
    }
}

char *texts_take_first(struct texts *texts)
{
    char *first = texts->items[0];
    memmove(texts->items, texts->items + 1, texts->count-- * sizeof first);
    return first;
}

bool texts_contain(const struct texts *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++)
        if (text_equal(texts->items[i], text))
            return true;
    return false;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void texts_sort(struct texts *texts)
{
    if (texts->count > 1)
        qsort(texts->items, texts->count, sizeof *texts->items, compare);
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *text_trimmed(const char *text, const char *edges)
{
    text += strspn(text, edges);
    size_t length = strlen(text);
    while (length > 0 && strchr(edges, text[length - 1]))
        length--;
    return text_copy_bytes(text, length);
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3U;
    while (*text++);
    return (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
}
