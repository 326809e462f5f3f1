#include "helper/mask/block_filter.h"

#include <string.h>

#include "helper/base/memory.h"
#include "helper/mask/backslash.h"

#define SHORT_ESCAPE (sizeof "\\u0000" - 1)
#define LONG_ESCAPE (2 * SHORT_ESCAPE)
#define TRIPLE_BITS 17

void block_filter_free(struct block_filter *filter)
{
    windows_free(&filter->windows);
    samples_free(&filter->samples);
    free(filter->is_harmless);
    free(filter->stripped.text);
    free(filter->stripped.ends);
    free(filter->stripped.leads);
}

static bool has_window(const struct block_filter *filter, const struct buf *pattern)
{
    for (size_t at = 0; at + WINDOW_BYTES <= pattern->length; at++)
        if (windows_has(&filter->windows, window_at(pattern->data + at)))
            return true;
    return false;
}

void block_filter_add(struct block_filter *filter, const char *bytes, size_t length, bool is_new)
{
    AUTO_BUF stripped = {0};
    free(filter->is_harmless);
    filter->is_harmless = NULL;
    for (size_t i = 0; i < length; i++) {
        filter->is_used[(uint8_t)bytes[i]] = true;
        if (is_new && !is_line_end(bytes[i]))
            buf_add_byte(&stripped, bytes[i]);
    }
    if (is_new && !has_window(filter, &stripped))
        samples_add(&filter->samples, stripped.data, stripped.length);
}

/* No match goes through an escape that stands for a byte which no pattern has. One that is not
 * valid stands for itself, unless undoing another inside it would make it valid. */
static bool judge(const struct block_filter *filter, const char *lead, size_t width)
{
    struct escape escape;
    enum escape_status status =
        (*lead == '%' ? escape_read_percent : backslash_read)(lead, LONG_ESCAPE, &escape);
    if (status == ESCAPE_OK)
        return escape.width <= SHORT_ESCAPE && !filter->is_used[(uint8_t)escape.bytes[0]] &&
               !is_line_end(escape.bytes[0]) && !is_escape_lead(escape.bytes[0]);
    for (size_t i = 1; i < width; i++)
        if (is_escape_lead(lead[i]))
            return false;
    return true;
}

static bool is_harmless(struct block_filter *filter, const char *lead)
{
    size_t triple = (size_t)(*lead == '%') << 16 | (uint8_t)lead[2] << 8 | (uint8_t)lead[1];
    if (filter->is_harmless[triple])
        return true;
    if (lead[0] == '\\' && (lead[1] == 'u' || lead[1] == 'x' || (lead[1] >= '0' && lead[1] <= '3')))
        return judge(filter, lead, LONG_ESCAPE);
    filter->is_harmless[triple] = judge(filter, lead, sizeof "%00" - 1);
    return filter->is_harmless[triple];
}

static bool has_harmful_escape(struct block_filter *filter, const char *cell, uint64_t leads)
{
    for (; leads; leads &= leads - 1)
        if (!is_harmless(filter, cell + __builtin_ctzll(leads)))
            return true;
    return false;
}

struct marker {
    const uint32_t *ends;
    bool *is_suspect;
    size_t cell;
};

static void note_candidate(void *context, size_t offset)
{
    struct marker *marker = context;
    while (marker->ends[marker->cell] <= offset)
        marker->cell++;
    marker->is_suspect[marker->cell] = true;
}

void block_filter_scan(struct block_filter *filter, const char *bytes, size_t cells,
                       bool *is_suspect)
{
    struct squeezed *stripped = &filter->stripped;
    if (!stripped->text)
        *stripped = (struct squeezed){memory_new((size_t)(BLOCK_FILTER_MAX_CELLS + 2) * CELL_BYTES),
                                      memory_new(BLOCK_FILTER_MAX_CELLS * sizeof(uint32_t)),
                                      memory_new(BLOCK_FILTER_MAX_CELLS * sizeof(uint64_t))};
    if (!filter->is_harmless)
        filter->is_harmless = memory_new((size_t)1 << TRIPLE_BITS);
    strip_newlines_ways()->strip_newlines(bytes, cells, stripped);
    for (size_t cell = 0; cell < cells; cell++)
        is_suspect[cell] =
            has_harmful_escape(filter, bytes + cell * CELL_BYTES, stripped->leads[cell]);
    windows_search(&filter->windows, stripped->text, stripped->ends[cells - 1], note_candidate,
                   &(struct marker){stripped->ends, is_suspect, 0});
    if (filter->samples.count > 0)
        samples_search(&filter->samples, stripped->text, stripped->ends[cells - 1], note_candidate,
                       &(struct marker){stripped->ends, is_suspect, 0});
}
