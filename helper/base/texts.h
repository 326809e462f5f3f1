/* A list of strings that it owns, and small tests on one string. Start from {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct texts {
    char **items; /* followed by NULL once anything was added, so it can serve as an argv */
    size_t count;
};

#define AUTO_TEXTS __attribute__((cleanup(texts_free))) struct texts

void texts_free(struct texts *texts);

/* Adds a copy of `text`. */
void texts_add(struct texts *texts, const char *text);

/* Adds an option and its value, or nothing if the value is NULL. */
void texts_add_option(struct texts *argv, const char *option, const char *value);

/* Adds `text` itself, to be freed with the list. */
void texts_adopt(struct texts *texts, char *text);

/* Adds each non-empty piece of `text` between any of the `separators`. */
void texts_split(struct texts *texts, const char *text, const char *separators);

/* Removes the last item that equals `text`, which may be that item itself. */
void texts_remove(struct texts *texts, const char *text);

/* Removes the first item, and hands it over. */
char *texts_take_first(struct texts *texts);

bool texts_contain(const struct texts *texts, const char *text);
void texts_sort(struct texts *texts);

/* Equal strings, or both NULL. */
bool text_equal(const char *a, const char *b);

/* What follows `prefix` in `text`, or NULL if it does not begin so. */
const char *text_after(const char *text, const char *prefix);

/* A copy without the bytes of `edges` at either end, to be freed. */
char *text_trimmed(const char *text, const char *edges);

#define TEXT_HASH_START 0xCBF29CE484222325U

/* Goes on from `hash` with FNV-1a, and a final mixing step so that hashes can be added up. A
 * batch's results hold it, so it must not change. */
uint64_t text_hash(uint64_t hash, const char *text);
