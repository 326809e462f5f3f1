/* Allocation. In the executable these never return NULL: see memory_on_exhaustion(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Frees a pointer when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(memory_free_at)))

static inline void memory_free_at(void *pointer)
{
    free(*(void **)pointer);
}

/* Names a function, which must not return, to call when memory runs out. The executable exits
 * there, and its other process or a sweep finishes the release. With none, NULL is returned. */
void memory_on_exhaustion(void (*handler)(void));

/* Zeroed memory. */
void *memory_new(size_t size);

/* Like reallocarray(). */
void *memory_resize(void *old, size_t count, size_t size);

/* Makes room for one more item in an array that holds `count`. The capacity is implied by the
 * count, so the array must only ever have been sized by this function. */
void *memory_grow(void *array, size_t count, size_t size);

/* A copy of `text`; NULL for NULL. */
char *text_copy(const char *text);
char *text_copy_bytes(const void *bytes, size_t length);
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* The texts end to end. A plain run makes do with this, since printf() is slow to come into use. */
#define TEXT_JOIN(...) text_join((const char *const[]){__VA_ARGS__, NULL})
char *text_join(const char *const *parts);

/* Frees `*slot` and stores `text`, which it takes over. */
void text_replace(char **slot, char *text);
