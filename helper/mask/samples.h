/* Finds whole patterns in a text that has no line ends, by looking at only a sample of it. If every
 * pattern is long, any occurrence covers one of the samples that are taken at a fixed stride, so
 * the time depends neither on how many patterns there are nor on how nearly the text matches them.
 */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"

struct sample;

/* Start from {0}. */
struct samples {
    struct buf patterns; /* one after another */
    uint32_t *ends;      /* of each */
    size_t count;

    size_t stride;
    uint64_t mask;     /* for the bytes of a word that make a sample */
    uint32_t slots;    /* of the filter, less one */
    uint8_t *filter;   /* by a sample's hash: whether any pattern has it */
    uint32_t *buckets; /* the first of each chain in `items`, or 0 */
    struct sample *items;
};

void samples_free(struct samples *samples);

/* A pattern has 4 bytes or more. */
void samples_add(struct samples *samples, const char *bytes, size_t length);

/* Calls `found` with an offset inside each occurrence, in rising order, and perhaps with others.
 * Eight bytes past the text must be readable. */
void samples_search(struct samples *samples, const char *text, size_t length,
                    void (*found)(void *context, size_t offset), void *context);
