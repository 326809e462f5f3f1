#include "helper/mask/block_filter.h"

#include <string.h>

#include "helper/base/memory.h"
#include "helper/mask/backslash.h"

#define SHORT_ESCAPE (sizeof "\\u0000" - 1)
#define LONG_ESCAPE (2 * SHORT_ESCAPE)
#define TRIPLE_BITS 17

void sieve_free(struct sieve *sieve)
{
    windows_free(&sieve->windows);
    samples_free(&sieve->samples);
    free(sieve->is_harmless);
    free(sieve->squeezed.text);
    free(sieve->squeezed.ends);
    free(sieve->squeezed.leads);
}

static bool has_window(const struct sieve *sieve, const struct buf *pattern)
{
    for (size_t at = 0; at + WINDOW_BYTES <= pattern->length; at++)
        if (windows_has(&sieve->windows, window_at(pattern->data + at)))
            return true;
    return false;
}

void sieve_add(struct sieve *sieve, const char *bytes, size_t length, bool is_new)
{
    AUTO_BUF squeezed = {0};
    free(sieve->is_harmless);
    sieve->is_harmless = NULL;
    for (size_t i = 0; i < length; i++) {
        sieve->is_used[(uint8_t)bytes[i]] = true;
        if (is_new && !is_line_end(bytes[i]))
            buf_add_byte(&squeezed, bytes[i]);
    }
    if (is_new && !has_window(sieve, &squeezed))
        samples_add(&sieve->samples, squeezed.data, squeezed.length);
}

/* No match goes through an escape that stands for a byte which no pattern has. One that is not
 * valid stands for itself, unless undoing another inside it would make it valid. */
static bool judge(const struct sieve *sieve, const char *lead, size_t width)
{
    struct escape escape;
    enum escape_status status =
        (*lead == '%' ? escape_read_percent : backslash_read)(lead, LONG_ESCAPE, &escape);
    if (status == ESCAPE_OK)
        return escape.width <= SHORT_ESCAPE && !sieve->is_used[(uint8_t)escape.bytes[0]] &&
               !is_line_end(escape.bytes[0]) && !is_escape_lead(escape.bytes[0]);
    for (size_t i = 1; i < width; i++)
        if (is_escape_lead(lead[i]))
            return false;
    return true;
}

static bool is_harmless(struct sieve *sieve, const char *lead)
{
    size_t triple = (size_t)(*lead == '%') << 16 | (uint8_t)lead[2] << 8 | (uint8_t)lead[1];
    if (sieve->is_harmless[triple])
        return true;
    if (lead[0] == '\\' && (lead[1] == 'u' || lead[1] == 'x' || (lead[1] >= '0' && lead[1] <= '3')))
        return judge(sieve, lead, LONG_ESCAPE);
    sieve->is_harmless[triple] = judge(sieve, lead, sizeof "%00" - 1);
    return sieve->is_harmless[triple];
}

static bool has_harmful_escape(struct sieve *sieve, const char *cell, uint64_t leads)
{
    for (; leads; leads &= leads - 1)
        if (!is_harmless(sieve, cell + __builtin_ctzll(leads)))
            return true;
    return false;
}

struct marker {
    const uint32_t *ends;
    bool *is_suspect;
    size_t cell;
};

static void mark(void *context, size_t offset)
{
    struct marker *marker = context;
    while (marker->ends[marker->cell] <= offset)
        marker->cell++;
    marker->is_suspect[marker->cell] = true;
}

void sieve_sift(struct sieve *sieve, const char *bytes, size_t cells, bool *is_suspect)
{
    struct squeezed *squeezed = &sieve->squeezed;
    if (!squeezed->text)
        *squeezed = (struct squeezed){memory_new((size_t)(SIEVE_MAX_CELLS + 2) * CELL_BYTES),
                                      memory_new(SIEVE_MAX_CELLS * sizeof(uint32_t)),
                                      memory_new(SIEVE_MAX_CELLS * sizeof(uint64_t))};
    if (!sieve->is_harmless)
        sieve->is_harmless = memory_new((size_t)1 << TRIPLE_BITS);
    squeeze_ways()->squeeze(bytes, cells, squeezed);
    for (size_t cell = 0; cell < cells; cell++)
        is_suspect[cell] =
            has_harmful_escape(sieve, bytes + cell * CELL_BYTES, squeezed->leads[cell]);
    windows_search(&sieve->windows, squeezed->text, squeezed->ends[cells - 1], mark,
                   &(struct marker){squeezed->ends, is_suspect, 0});
    if (sieve->samples.count > 0)
        samples_search(&sieve->samples, squeezed->text, squeezed->ends[cells - 1], mark,
                       &(struct marker){squeezed->ends, is_suspect, 0});
}
