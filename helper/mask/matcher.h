/* An Aho-Corasick automaton: finds any of many byte strings, in time linear in the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A state is the index of a node: the longest end of the text that begins some pattern. */
#define MATCHER_ROOT 0

struct matcher_node {
    uint32_t parent;
    uint32_t fallback; /* the state for the next shorter such end */
    uint32_t depth;
    uint32_t match; /* the length of the longest pattern that ends here, or 0 */
    uint8_t byte;   /* on the edge from the parent */
    bool has_children;
    bool has_branches;
};

/* Secrets share little, so most nodes are the only child of the node before them and need no
 * stored edge. The other edges, the branches, are in a hash table. */
struct matcher {
    struct matcher_node *nodes;
    uint32_t count;
    uint32_t longest;
    uint32_t *branches; /* children, placed by their parent and byte; 0 is a free slot */
    uint32_t branch_count;
    uint32_t branch_slots;
    uint32_t from_root[256];
};

void matcher_init(struct matcher *matcher);
void matcher_free(struct matcher *matcher);

/* Returns false if it begins with a pattern that was there already. */
bool matcher_add(struct matcher *matcher, const char *bytes, size_t length);

/* Must come between adding and stepping. */
void matcher_link(struct matcher *matcher);

/* The state after one more byte of text. */
uint32_t matcher_step(const struct matcher *matcher, uint32_t state, uint8_t byte);

/* Leaves behind a match that cannot grow, so that the depth tells what is still undecided. */
uint32_t matcher_settle(const struct matcher *matcher, uint32_t state);
