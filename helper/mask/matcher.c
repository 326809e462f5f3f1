#include "helper/mask/matcher.h"

#include "helper/base/memory.h"

void matcher_init(struct matcher *matcher)
{
    *matcher = (struct matcher){.nodes = memory_grow(NULL, 0, sizeof *matcher->nodes), .count = 1};
    matcher->nodes[MATCHER_ROOT] = (struct matcher_node){.has_children = true};
}

void matcher_free(struct matcher *matcher)
{
    free(matcher->nodes);
    free(matcher->branches);
}

static bool is_edge(const struct matcher *matcher, uint32_t parent, uint8_t byte, uint32_t child)
{
    return matcher->nodes[child].parent == parent && matcher->nodes[child].byte == byte;
}

/* The slot that holds this branch, or the free one where it belongs. */
static uint32_t *branch_slot(const struct matcher *matcher, uint32_t parent, uint8_t byte)
{
    uint64_t hash = ((uint64_t)parent << 8 | byte) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    for (;; hash++) {
        uint32_t *slot = &matcher->branches[hash & (matcher->branch_slots - 1)];
        if (*slot == 0 || is_edge(matcher, parent, byte, *slot))
            return slot;
    }
}

/* The child, or 0. */
static inline uint32_t find_child(const struct matcher *matcher, uint32_t parent, uint8_t byte)
{
    if (parent == MATCHER_ROOT)
        return matcher->from_root[byte];
    if (parent + 1 < matcher->count && is_edge(matcher, parent, byte, parent + 1))
        return parent + 1;
    return matcher->nodes[parent].has_branches ? *branch_slot(matcher, parent, byte) : 0;
}

static void place_branch(struct matcher *matcher, uint32_t child)
{
    *branch_slot(matcher, matcher->nodes[child].parent, matcher->nodes[child].byte) = child;
}

static void add_branch(struct matcher *matcher, uint32_t child)
{
    if (++matcher->branch_count * 4 > matcher->branch_slots) {
        AUTO_FREE uint32_t *old = matcher->branches;
        uint32_t old_slots = matcher->branch_slots;
        matcher->branch_slots = old_slots ? old_slots * 2 : 16;
        matcher->branches = memory_new(matcher->branch_slots * sizeof *old);
        for (uint32_t i = 0; i < old_slots; i++) {
            if (old[i])
                place_branch(matcher, old[i]);
        }
    }
    place_branch(matcher, child);
    matcher->nodes[matcher->nodes[child].parent].has_branches = true;
}

static uint32_t add_child(struct matcher *matcher, uint32_t parent, uint8_t byte)
{
    matcher->nodes = memory_grow(matcher->nodes, matcher->count, sizeof *matcher->nodes);
    uint32_t child = matcher->count++;
    uint32_t depth = matcher->nodes[parent].depth + 1;
    matcher->nodes[child] = (struct matcher_node){.parent = parent, .depth = depth, .byte = byte};
    matcher->nodes[parent].has_children = true;
    if (parent == MATCHER_ROOT)
        matcher->from_root[byte] = child;
    else if (child != parent + 1)
        add_branch(matcher, child);
    return child;
}

bool matcher_add(struct matcher *matcher, const char *bytes, size_t length)
{
    uint32_t state = MATCHER_ROOT;
    bool is_new = true;
    for (size_t i = 0; i < length; i++) {
        uint32_t child = find_child(matcher, state, (uint8_t)bytes[i]);
        state = child ? child : add_child(matcher, state, (uint8_t)bytes[i]);
        is_new = is_new && matcher->nodes[state].match != i + 1;
    }
    matcher->nodes[state].match = (uint32_t)length;
    if (length > matcher->longest)
        matcher->longest = (uint32_t)length;
    return is_new;
}

/* Every state, the shallow ones first; to be freed. */
static uint32_t *sort_by_depth(const struct matcher *matcher)
{
    AUTO_FREE uint32_t *next = memory_new((matcher->longest + 2) * sizeof *next);
    for (uint32_t state = 0; state < matcher->count; state++)
        next[matcher->nodes[state].depth + 1]++;
    for (uint32_t depth = 1; depth <= matcher->longest; depth++)
        next[depth] += next[depth - 1];
    uint32_t *order = memory_new(matcher->count * sizeof *order);
    for (uint32_t state = 0; state < matcher->count; state++)
        order[next[matcher->nodes[state].depth]++] = state;
    return order;
}

void matcher_link(struct matcher *matcher)
{
    AUTO_FREE uint32_t *order = sort_by_depth(matcher);
    for (uint32_t i = 0; i < matcher->count; i++) {
        struct matcher_node *node = &matcher->nodes[order[i]];
        if (node->depth < 2)
            continue;
        node->fallback = matcher_step(matcher, matcher->nodes[node->parent].fallback, node->byte);
        if (matcher->nodes[node->fallback].match > node->match)
            node->match = matcher->nodes[node->fallback].match;
    }
}

uint32_t matcher_step(const struct matcher *matcher, uint32_t state, uint8_t byte)
{
    for (;; state = matcher->nodes[state].fallback) {
        uint32_t child = find_child(matcher, state, byte);
        if (child || state == MATCHER_ROOT)
            return child;
    }
}

uint32_t matcher_settle(const struct matcher *matcher, uint32_t state)
{
    while (!matcher->nodes[state].has_children)
        state = matcher->nodes[state].fallback;
    return state;
}
