/* How the parts of a comparison are worded. All is raw text, which each form must escape. */
#pragma once

#include "supervisor/compare/comparison.h"
#include "supervisor/report/words.h"

#define COMPARISON_COVERS                                                                          \
    "A ratio is new / old, of results that passed. All the intervals hold together with 95% "      \
    "confidence."

/* "Newly failing", "Only in OLD" */
extern const char *const finding_titles[FINDING_COUNT];

/* "Wall time", or a metric's name. */
const char *compared_title(const struct comparison *comparison, size_t figure);

/* "faster", "higher", "no clear difference", "too few repeats" */
const char *verdict_words(size_t figure, enum verdict verdict);

/* The cells of a table's row. Each is "-" where there is nothing to give. */
struct change_cells {
    struct amount typical[SIDE_COUNT]; /* "12.3 ms" */
    struct amount estimate;            /* "1.104x"; a difference is "+3.5" */
    char interval[72];                 /* "1.081 to 1.127" */
    char repeats[48];                  /* "10/10" */
};

struct change_cells change_cells(size_t figure, const struct change *change);

/* These are to be freed. */

/* The trial's label, and the position or command that an unnamed trial had, if that was another. */
char *pair_label(const struct pair *pair);

/* "2 of 5 results did not pass (exit 3)". It may be empty. */
char *finding_detail(const struct pair *pair, enum finding finding);

/* The label, and then the detail. */
char *finding_line(const struct pair *pair, enum finding finding);

/* "27 trials compared: 1 slower, 2 faster, 24 no clear difference; 1 newly failing" */
char *comparison_summary(const struct comparison *comparison);

/* "Gate failed: 1 new failure". NULL for GATE_NONE. */
char *gate_summary(const struct comparison *comparison);
