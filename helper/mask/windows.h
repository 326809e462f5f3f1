/* A set of windows: the runs of 8 bytes that give part of a secret away. A window, and a gram of 4
 * bytes inside one, is known as the little-endian number of its bytes. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WINDOW_BYTES 8

/* A hash set of numbers other than 0. */
struct number_set {
    uint64_t *slots;
    size_t size;
    size_t count;
};

/* Start from {0}. */
struct windows {
    struct number_set whole;
    struct number_set grams;
    uint8_t *filter; /* by a gram's hash: whether any window has it; NULL until a search */
};

void windows_free(struct windows *windows);
void windows_add(struct windows *windows, const char *bytes);
bool windows_has(const struct windows *windows, uint64_t window);
bool windows_has_gram(const struct windows *windows, uint32_t gram);

/* Calls `found` with an offset inside each window of the text, in rising order. */
void windows_search(struct windows *windows, const char *text, size_t length,
                    void (*found)(void *context, size_t offset), void *context);

static inline uint64_t window_at(const char *bytes)
{
    uint64_t window;
    memcpy(&window, bytes, sizeof window);
    return le64toh(window);
}
