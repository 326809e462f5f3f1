/* The pass that touches every byte of a stream: it copies the text without its line ends, and finds
 * the bytes that can begin an escape. There is one for each kind of vector, and a portable one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CELL_BYTES 64

/* Each has an item for each cell. `text` has room for two cells more, which hold rubbish. */
struct squeezed {
    char *text;
    uint32_t *ends;  /* the length of `text` once that cell is in it */
    uint64_t *leads; /* a bit for each backslash and percent sign in the cell */
};

/* One cell past the last must be readable. */
typedef void stripper(const char *bytes, size_t cells, const struct squeezed *out);

struct strip_newlines_way {
    const char *name;
    stripper *strip_newlines;
};

/* Those that this processor can run, the fastest first and the portable one last; then no name. */
const struct strip_newlines_way *strip_newlines_ways(void);

static inline bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static inline bool is_escape_lead(char byte)
{
    return byte == '\\' || byte == '%';
}
