#include "helper/mask/cursor.h"

#include "helper/base/memory.h"

/* A longer run ends every match, or it would have to be held without limit. */
#define MAX_LINE_ENDS 256

void cursor_init(struct cursor *cursor, const struct search *search)
{
    *cursor = (struct cursor){.search = search};
    for (int form = 0; form < FORM_COUNT; form++) {
        struct track *track = &cursor->tracks[form];
        track->matcher = &search->patterns->matchers[form];
        while (track->ring_mask < track->matcher->longest)
            track->ring_mask = track->ring_mask * 2 + 1;
        track->starts = memory_resize(NULL, track->ring_mask + 1, sizeof *track->starts);
    }
}

void cursor_free(struct cursor *cursor)
{
    for (int form = 0; form < FORM_COUNT; form++)
        free(cursor->tracks[form].starts);
}

void cursor_reset(struct cursor *cursor)
{
    cursor->recent.depth = 0;
    for (int form = 0; form < FORM_COUNT; form++) {
        cursor->tracks[form].state = MATCHER_ROOT;
        cursor->tracks[form].steps = 0;
    }
}

static const struct matcher_node *node_of(const struct track *track)
{
    return &track->matcher->nodes[track->state];
}

/* Where the last `count` symbols begin. */
static uint64_t start_of(const struct track *track, uint32_t count)
{
    return count ? track->starts[(track->steps - count) & track->ring_mask] : NOWHERE;
}

static uint64_t maskable_start_of(const struct track *track, uint32_t count)
{
    uint64_t start = start_of(track, count);
    return start > track->floor ? start : track->floor;
}

void cursor_copy(struct cursor *cursor, const struct cursor *from)
{
    cursor->line_ends = from->line_ends;
    cursor->recent = from->recent;
    for (int form = 0; form < FORM_COUNT; form++) {
        struct track *track = &cursor->tracks[form];
        const struct track *model = &from->tracks[form];
        track->state = model->state;
        track->floor = model->floor;
        track->steps = 0;
        for (uint32_t count = node_of(model)->depth; count > 0; count--)
            track->starts[track->steps++] = start_of(model, count);
    }
}

static inline void advance(struct track *track, const struct symbol *symbol, char byte,
                           struct spans *found)
{
    track->starts[track->steps++ & track->ring_mask] = symbol->start;
    track->state = matcher_step(track->matcher, track->state, (uint8_t)byte);
    uint32_t match = node_of(track)->match;
    if (match) {
        spans_add(found, maskable_start_of(track, match), symbol->end);
        track->state = matcher_settle(track->matcher, track->state);
    }
}

/* Whether the match in progress amounts to a piece, without a line end that it stops at. */
static bool has_piece(const struct track *track)
{
    const struct matcher_node *node = node_of(track);
    return node->depth - (node->byte == '\n') >= WINDOW_BYTES;
}

static void step_line_end(struct cursor *cursor, const struct symbol *symbol)
{
    if (cursor->line_ends == MAX_LINE_ENDS)
        cursor_reset(cursor);
    else if (cursor->line_ends++ == 0)
        advance(&cursor->tracks[FORM_PLAIN], symbol, '\n', cursor->search->found);

    bool escaped = symbol->end - symbol->start > 1;
    if (!cursor->search->live || escaped)
        return;
    cursor->recent.floor = symbol->end;
    /* A match that releases the text it held back continues, and masks what remains of it after the
     * line end. One that is whole, and could only grow, has nothing to wait for either. */
    for (int form = 0; form < FORM_COUNT; form++) {
        struct track *track = &cursor->tracks[form];
        if (!has_piece(track) || node_of(track)->match == node_of(track)->depth)
            track->floor = symbol->end;
    }
}

static uint64_t recent_start(const struct recent *recent)
{
    return recent->depth ? recent->starts[(recent->steps - recent->depth) % WINDOW_BYTES] : NOWHERE;
}

static uint64_t maskable_recent_start(const struct recent *recent)
{
    uint64_t start = recent_start(recent);
    return start > recent->floor ? start : recent->floor;
}

static void step_window(struct cursor *cursor, const struct symbol *symbol)
{
    const struct windows *windows = &cursor->search->patterns->filter->windows;
    struct recent *recent = &cursor->recent;
    if (windows->whole.count == 0)
        return;
    recent->bytes = recent->bytes >> 8 | (uint64_t)(uint8_t)symbol->byte << 56;
    recent->starts[recent->steps++ % WINDOW_BYTES] = symbol->start;
    if (++recent->depth >= GRAM_BYTES &&
        !windows_has_gram(windows, (uint32_t)(recent->bytes >> 32)))
        recent->depth = GRAM_BYTES - 1;
    if (recent->depth < WINDOW_BYTES)
        return;
    if (windows_has(windows, recent->bytes))
        spans_add(cursor->search->found, maskable_recent_start(recent), symbol->end);
    recent->depth--;
}

void cursor_step(struct cursor *cursor, const struct symbol *symbol)
{
    if (is_line_end(symbol->byte)) {
        step_line_end(cursor, symbol);
        return;
    }
    cursor->line_ends = 0;
    for (int form = 0; form < FORM_COUNT; form++)
        advance(&cursor->tracks[form], symbol, symbol->byte, cursor->search->found);
    step_window(cursor, symbol);
}

bool cursor_is_shallow(const struct cursor *cursor)
{
    return cursor->recent.depth < GRAM_BYTES &&
           node_of(&cursor->tracks[FORM_PLAIN])->depth < GRAM_BYTES &&
           node_of(&cursor->tracks[FORM_BASE64])->depth < GRAM_BYTES;
}

static uint64_t earliest(const struct cursor *cursor,
                         uint64_t (*start)(const struct track *track, uint32_t count))
{
    const struct track *plain = &cursor->tracks[FORM_PLAIN];
    const struct track *base64 = &cursor->tracks[FORM_BASE64];
    return earlier(start(plain, node_of(plain)->depth), start(base64, node_of(base64)->depth));
}

uint64_t cursor_reach(const struct cursor *cursor)
{
    return earlier(earliest(cursor, start_of), recent_start(&cursor->recent));
}

uint64_t cursor_hold(const struct cursor *cursor)
{
    uint64_t hold = earliest(cursor, maskable_start_of);
    /* Nearly any letter begins some window, and a prompt may end in one. */
    if (cursor->search->eager && cursor->recent.depth < GRAM_BYTES)
        return hold;
    return earlier(hold, maskable_recent_start(&cursor->recent));
}
