/* The stretches of a text that are to be masked: in order, and never overlapping. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
    uint64_t start;
    uint64_t end;
};

/* Start from {0}. */
struct spans {
    struct span *items;
    size_t count;
    size_t capacity;
};

#define AUTO_SPANS __attribute__((cleanup(spans_free))) struct spans

void spans_free(struct spans *spans);

/* Joins the stretch with those that it overlaps; an empty one is ignored. Cheap near the end. */
void spans_add(struct spans *spans, uint64_t start, uint64_t end);

/* Adds all of `more`, in time linear in both. */
void spans_merge(struct spans *spans, const struct spans *more);

void spans_drop_first(struct spans *spans, size_t count);
