#include "helper/base/memory.h"

#include <stdio.h>
#include <string.h>

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

static void *checked(void *memory)
{
    if (!memory && exhaustion_handler)
        exhaustion_handler();
    return memory;
}

void *memory_new(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

void *memory_grow(void *array, size_t count, size_t size)
{
    enum {
        FIRST_CAPACITY = 4
    };
    if (count == 0)
        return memory_resize(array, FIRST_CAPACITY, size);
    if (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)
        return memory_resize(array, count * 2, size);
    return array;
}

char *text_copy(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *text_copy_bytes(const void *bytes, size_t length)
{
    char *copy = memory_new(length + 1);
    if (copy && length > 0)
        memcpy(copy, bytes, length);
    return copy;
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

char *text_join(const char *const *parts)
{
    size_t size = 1;
    for (size_t i = 0; parts[i]; i++)
        size += strlen(parts[i]);
    char *text = memory_resize(NULL, size, 1);
    if (!text)
        return NULL;
    char *end = text;
    for (size_t i = 0; parts[i]; i++)
        end = mempcpy(end, parts[i], strlen(parts[i]));
    *end = '\0';
    return text;
}

void text_replace(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}
