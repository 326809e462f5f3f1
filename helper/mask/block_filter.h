/* Tells which cells of a long text the scanner has to look at, so that it can leap over the rest.
 * Wherever a pattern lies wholly inside the cells, as written or escaped, one of those is suspect.
 */
#pragma once

#include <stdbool.h>

#include "helper/mask/samples.h"
#include "helper/mask/strip_newlines.h"
#include "helper/mask/windows.h"

#define BLOCK_FILTER_MAX_CELLS 1024

/* Start from {0}. */
struct block_filter {
    struct windows windows;
    struct samples samples; /* of the patterns that hold no window */
    bool is_used[256];      /* whether any pattern has the byte */
    bool *is_harmless;      /* by a lead and the two bytes after it, for those that were met */
    struct squeezed stripped;
};

void block_filter_free(struct block_filter *filter);

/* `is_new` is false for a pattern that begins with an earlier one, which then stands for it. */
void block_filter_add(struct block_filter *filter, const char *bytes, size_t length, bool is_new);

/* Fills `is_suspect` in for each cell. One cell past the last must be readable. */
void block_filter_scan(struct block_filter *filter, const char *bytes, size_t cells,
                       bool *is_suspect);
