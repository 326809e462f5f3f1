/* Follows one reading of a text through the patterns, and knows where each match stands in the
 * text as written. */
#pragma once

#include "helper/mask/patterns.h"
#include "helper/mask/spans.h"

/* The position of nothing; after every other. */
#define NOWHERE UINT64_MAX

/* A byte as it was read, and the bytes that spelled it. */
struct symbol {
    uint64_t start;
    uint64_t end;
    char byte;
};

/* What the cursors over one text share. */
struct search {
    const struct patterns *patterns;
    struct spans *found;
    bool live;  /* someone waits for each line, so a short match must release its text at a line end
                 */
    bool eager; /* and for each write, so less than a gram of a window is not held */
};

/* The progress through the patterns of one form. */
struct track {
    const struct matcher *matcher;
    uint32_t state;
    uint64_t *starts; /* a ring: where the latest symbols began */
    uint32_t ring_mask;
    uint32_t steps;
    uint64_t floor; /* what is before this has been released, and can no longer be masked */
};

/* The latest symbols, line ends aside, which may be a window. */
struct recent {
    uint64_t bytes;
    uint64_t starts[WINDOW_BYTES]; /* a ring */
    uint64_t steps;
    uint32_t depth; /* how many of them may begin a window */
    uint64_t floor;
};

struct cursor {
    const struct search *search;
    struct track tracks[FORM_COUNT];
    uint32_t line_ends; /* in a row, just now */
    struct recent recent;
};

void cursor_init(struct cursor *cursor, const struct search *search);
void cursor_free(struct cursor *cursor);

/* Forgets the matches in progress. */
void cursor_reset(struct cursor *cursor);

/* Takes over the progress of another cursor of the same search. */
void cursor_copy(struct cursor *cursor, const struct cursor *from);

void cursor_step(struct cursor *cursor, const struct symbol *symbol);

/* Whether no match in progress has a whole gram yet. */
bool cursor_is_shallow(const struct cursor *cursor);

/* Where the earliest match in progress begins, or NOWHERE. */
uint64_t cursor_reach(const struct cursor *cursor);

/* The first position that a match in progress could yet mask, or NOWHERE. */
uint64_t cursor_hold(const struct cursor *cursor);

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}
