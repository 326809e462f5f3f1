/* How one figure of one trial changed. docs/compare.md describes the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LEAST_REPEATS 3

enum verdict {
    VERDICT_UNMEASURED, /* a side has no value: leave the row out */
    VERDICT_TOO_FEW,
    VERDICT_UNCLEAR,
    VERDICT_LOWER, /* for a time, faster */
    VERDICT_HIGHER,
    VERDICT_COUNT,
};

/* A number that cannot be given is NAN. */
struct change {
    enum verdict verdict;
    size_t counts[2];  /* of the old values and the new */
    double typical[2]; /* their means, which are geometric if `is_ratio` */
    bool is_lower_bound[2];
    bool is_ratio; /* all values are positive, so the next three are new / old, not new - old */
    double estimate;
    double low;
    double high;
    double p_value;
};

struct values {
    double *items;
    size_t count;
};

struct method {
    double alpha;       /* the chance that the interval may miss */
    bool trims_highest; /* leave out the highest tenth of each side */
    double resolution;  /* a difference up to this may come from the measuring alone */
};

/* Overwrites the values. Call libm_load() first. */
struct change change_estimate(struct values old, struct values new, const struct method *method);
