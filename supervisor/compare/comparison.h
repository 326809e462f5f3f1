/* The results of two versions, with their trials in pairs. */
#pragma once

#include "supervisor/compare/change.h"
#include "supervisor/report/merge.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

/* What is said of a trial apart from its figures. */
enum finding {
    FINDING_NEWLY_FAILING,
    FINDING_NEWLY_LEAKING,
    FINDING_STILL_FAILING,
    FINDING_FIXED,
    FINDING_ONLY_OLD,
    FINDING_ONLY_NEW,
    FINDING_COUNT,
};

struct pair {
    const struct tally *tallies[SIDE_COUNT]; /* NULL on a side that lacks the trial */
    bool findings[FINDING_COUNT];
    bool is_regression;     /* its wall time is clearly past the gate's threshold */
    bool may_be_regression; /* its ratio is past the threshold, clearly or not */
};

enum gate {
    GATE_NONE, /* there is no --fail-on-regression */
    GATE_PASSED,
    GATE_INCONCLUSIVE, /* nothing was found, but some trials have too few repeats to tell */
    GATE_FAILED,
    GATE_NOT_COMPARABLE, /* nothing was found, but the results to look at are missing */
};

/* A figure that either side has. Wall time, CPU time and peak memory come first. */
struct compared_figure {
    const char *key;
    size_t numbers[SIDE_COUNT];     /* in each side's report; SIZE_MAX where it has none */
    size_t verdicts[VERDICT_COUNT]; /* how many pairs have each */
    double alpha;                   /* the chance that one pair's interval misses */
};

struct comparison {
    const char *paths[SIDE_COUNT];    /* as they were given */
    struct texts batches[SIDE_COUNT]; /* the paths that those stand for */
    struct report reports[SIDE_COUNT];
    struct pair *pairs; /* in the order of NEW, and then those that only OLD has */
    size_t pair_count;
    size_t matched;   /* the pairs that have both sides */
    size_t ambiguous; /* trials of NEW whose id OLD has, but which could not be paired */
    size_t findings[FINDING_COUNT];
    size_t regressions;
    struct compared_figure *figures;
    size_t figure_count;
    double threshold; /* in percent; NAN if there is no gate */
    enum gate gate;
    struct note *notes; /* with those of both reports */
    size_t note_count;
};

#define AUTO_COMPARISON __attribute__((cleanup(comparison_free))) struct comparison

/* Start from `paths`, `threshold` and each report's `stories`. */
int comparison_make(struct comparison *comparison, struct error *error);
void comparison_free(struct comparison *comparison);

/* Worked out at each call, so that a comparison takes little more memory than its reports. */
struct change pair_change(const struct comparison *comparison, const struct pair *pair,
                          size_t figure);

/* NEW's tally, or else OLD's. */
const struct tally *pair_tally(const struct pair *pair);

/* The results that did not pass; 0 for NULL. */
size_t count_failures(const struct tally *tally);

/* The matched trials that have too few wall times for a verdict, or none. */
size_t count_untimed(const struct comparison *comparison);

/* Whether NEW is unfinished or lacks a shard, and has no result for some trial of OLD. */
bool is_cut_short(const struct comparison *comparison);
