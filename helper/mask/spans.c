#include "helper/mask/spans.h"

#include <stdbool.h>
#include <string.h>

#include "helper/base/memory.h"

void spans_free(struct spans *spans)
{
    free(spans->items);
    *spans = (struct spans){0};
}

void spans_add(struct spans *spans, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    if (spans->count == spans->capacity) {
        spans->capacity = spans->capacity * 2 + 8;
        spans->items = memory_resize(spans->items, spans->capacity, sizeof *spans->items);
    }
    struct span *items = spans->items;
    size_t after = spans->count;
    while (after > 0 && items[after - 1].start >= end)
        after--;
    size_t place = after;
    while (place > 0 && items[place - 1].end > start) {
        place--;
        start = items[place].start < start ? items[place].start : start;
        end = items[place].end > end ? items[place].end : end;
    }
    memmove(items + place + 1, items + after, (spans->count - after) * sizeof *items);
    items[place] = (struct span){start, end};
    spans->count = place + 1 + (spans->count - after);
}

void spans_merge(struct spans *spans, const struct spans *more)
{
    AUTO_SPANS old = *spans;
    *spans = (struct spans){0};
    for (size_t i = 0, j = 0; i < old.count || j < more->count;) {
        bool old_first =
            j == more->count || (i < old.count && old.items[i].start < more->items[j].start);
        struct span next = old_first ? old.items[i++] : more->items[j++];
        spans_add(spans, next.start, next.end);
    }
}

void spans_drop_first(struct spans *spans, size_t count)
{
    spans->count -= count;
    if (count > 0)
        memmove(spans->items, spans->items + count, spans->count * sizeof *spans->items);
}
