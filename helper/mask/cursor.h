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
    bool live;   /* someone waits for each line, so a short match must let go at a line end */
    bool pieces; /* a match that breaks off counts as found, once it has come far enough */
};

/* The progress through the patterns of one form. */
struct track {
    const struct matcher *matcher;
    uint32_t state;
    uint64_t *starts; /* a ring: where the latest symbols began */
    uint32_t ring_mask;
    uint32_t steps;
    uint64_t floor; /* what is before this was let go, and can no longer be masked */
};

struct cursor {
    const struct search *search;
    struct track tracks[FORM_COUNT];
    uint32_t line_ends; /* in a row, just now */
    uint64_t text_end;  /* of the last symbol that was no line end */
};

void cursor_init(struct cursor *cursor, const struct search *search);
void cursor_free(struct cursor *cursor);

/* Forgets the matches in progress. */
void cursor_reset(struct cursor *cursor);

/* Takes over the progress of another cursor of the same search. */
void cursor_copy(struct cursor *cursor, const struct cursor *from);

void cursor_step(struct cursor *cursor, const struct symbol *symbol);

/* The text stops at `end`: a match in progress that has come far enough is taken as found. */
void cursor_cut(const struct cursor *cursor, uint64_t end);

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
