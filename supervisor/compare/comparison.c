#include "supervisor/compare/comparison.h"

#include <errno.h>

#include "supervisor/compare/distributions.h"
#include "supervisor/compare/libm.h"
#include "supervisor/compare/notes.h"
#include "supervisor/compare/operand.h"
#include "supervisor/compare/pairing.h"
#include "supervisor/report/notes.h"

/* The chance that any interval misses is shared out among them all (Bonferroni's correction). Wall
 * time gets most, since it is what people ask about. The rest of the 5% is a margin for noise that
 * the method fits badly. */
#define WALL_ALPHA 0.03
#define OTHERS_ALPHA 0.01

/* For a rise in the share of failures, where there were some already. */
#define FAILURES_ALPHA 0.01

/* A cgroup is charged for memory 256 KiB at a time, on each processor. */
#define MEMORY_RESOLUTION (512.0 * 1024)

/* So that a ratio which is exactly at the threshold is not rounded past it. */
#define ROUNDING 1e-12

const struct tally *pair_tally(const struct pair *pair)
{
    return pair->tallies[SIDE_NEW] ? pair->tallies[SIDE_NEW] : pair->tallies[SIDE_OLD];
}

static bool has_both_sides(const struct compared_figure *figure, const struct pair *pair)
{
    return pair->tallies[SIDE_OLD] && pair->tallies[SIDE_NEW] &&
           figure->numbers[SIDE_OLD] != SIZE_MAX && figure->numbers[SIDE_NEW] != SIZE_MAX;
}

struct change pair_change(const struct comparison *comparison, const struct pair *pair,
                          size_t figure)
{
    const struct compared_figure *compared = &comparison->figures[figure];
    struct method method = {.alpha = compared->alpha,
                            .trims_highest = figure == FIGURE_WALL || figure == FIGURE_CPU,
                            .resolution = figure == FIGURE_MEMORY ? MEMORY_RESOLUTION : 0};
    struct values values[SIDE_COUNT] = {0};
    bool has_both = has_both_sides(compared, pair);
    for (enum side side = 0; side < SIDE_COUNT && has_both; side++)
        values[side].items =
            tally_values(pair->tallies[side], compared->numbers[side], &values[side].count);
    struct change change = change_estimate(values[SIDE_OLD], values[SIDE_NEW], &method);
    for (enum side side = 0; side < SIDE_COUNT && has_both; side++) {
        change.is_lower_bound[side] =
            figure == FIGURE_MEMORY && tally_summary(pair->tallies[side], figure).is_lower_bound;
        free(values[side].items);
    }
    return change;
}

static void list_figures(struct comparison *comparison)
{
    const struct figures *old = &comparison->reports[SIDE_OLD].figures;
    const struct figures *new = &comparison->reports[SIDE_NEW].figures;
    struct compared_figure *figures =
        memory_new((figure_count(old) + figure_count(new)) * sizeof *figures);
    size_t count = 0;
    for (size_t number = 0; number < figure_count(new); number++) {
        const char *key = figure_key(new, number);
        size_t in_old = number;
        if (number >= BUILT_IN_FIGURES && !figures_find_metric(old, key, &in_old))
            in_old = SIZE_MAX;
        figures[count++] = (struct compared_figure){.key = key, .numbers = {in_old, number}};
    }
    for (size_t number = BUILT_IN_FIGURES, in_new; number < figure_count(old); number++) {
        const char *key = figure_key(old, number);
        if (!figures_find_metric(new, key, &in_new))
            figures[count++] = (struct compared_figure){.key = key, .numbers = {number, SIZE_MAX}};
    }
    comparison->figures = figures;
    comparison->figure_count = count;
}

static bool has_enough_repeats(const struct tally *tally, size_t figure)
{
    size_t count = 0;
    for (size_t i = 0; i < tally->counts[COUNT_RESULTS] && count < LEAST_REPEATS; i++)
        count += is_measured(sample_figure(&tally->samples[i], figure));
    return count == LEAST_REPEATS;
}

static size_t count_intervals(const struct comparison *comparison, size_t figure)
{
    const struct compared_figure *compared = &comparison->figures[figure];
    size_t count = 0;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        count += has_both_sides(compared, pair) &&
                 has_enough_repeats(pair->tallies[SIDE_OLD], compared->numbers[SIDE_OLD]) &&
                 has_enough_repeats(pair->tallies[SIDE_NEW], compared->numbers[SIDE_NEW]);
    }
    return count;
}

static void share_alpha(struct comparison *comparison)
{
    size_t walls = count_intervals(comparison, FIGURE_WALL);
    size_t others = 0;
    for (size_t figure = FIGURE_WALL + 1; figure < comparison->figure_count; figure++)
        others += count_intervals(comparison, figure);
    comparison->figures[FIGURE_WALL].alpha = WALL_ALPHA / (double)(walls ? walls : 1);
    for (size_t figure = FIGURE_WALL + 1; figure < comparison->figure_count; figure++)
        comparison->figures[figure].alpha = OTHERS_ALPHA / (double)(others ? others : 1);
}

size_t count_failures(const struct tally *tally)
{
    return tally ? tally->counts[COUNT_RESULTS] - tally->counts[OUTCOME_PASSED] : 0;
}

static bool leaks(const struct tally *tally)
{
    return tally && tally->leak_count > 0;
}

/* For a trial that fails on both sides. */
static bool fails_more(const struct tally *old, const struct tally *new, size_t trials)
{
    if (old->counts[OUTCOME_PASSED] > 0 && new->counts[OUTCOME_PASSED] == 0)
        return true;
    return fisher_p_value(count_failures(old), old->counts[COUNT_RESULTS], count_failures(new),
                          new->counts[COUNT_RESULTS]) < FAILURES_ALPHA / (double)trials;
}

static void find_outcomes(struct comparison *comparison)
{
    size_t failing_on_both = 0;
    for (size_t i = 0; i < comparison->pair_count; i++)
        failing_on_both += count_failures(comparison->pairs[i].tallies[SIDE_OLD]) > 0 &&
                           count_failures(comparison->pairs[i].tallies[SIDE_NEW]) > 0;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct tally *old = comparison->pairs[i].tallies[SIDE_OLD];
        const struct tally *new = comparison->pairs[i].tallies[SIDE_NEW];
        bool *found = comparison->pairs[i].findings;
        bool failed = count_failures(old) > 0;
        bool fails = count_failures(new) > 0;
        found[FINDING_NEWLY_FAILING] = fails && (!failed || fails_more(old, new, failing_on_both));
        found[FINDING_STILL_FAILING] = fails && !found[FINDING_NEWLY_FAILING];
        found[FINDING_FIXED] = failed && !fails && new &&new->counts[OUTCOME_PASSED] > 0;
        found[FINDING_NEWLY_LEAKING] = leaks(new) && !leaks(old);
        found[FINDING_ONLY_OLD] = !new;
        found[FINDING_ONLY_NEW] = !old;
        for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
            comparison->findings[finding] += found[finding];
    }
}

static void count_verdicts(struct comparison *comparison)
{
    double limit = 1 + comparison->threshold / 100 + ROUNDING;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        struct pair *pair = &comparison->pairs[i];
        for (size_t figure = 0; figure < comparison->figure_count; figure++) {
            struct change change = pair_change(comparison, pair, figure);
            comparison->figures[figure].verdicts[change.verdict]++;
            if (figure != FIGURE_WALL)
                continue;
            /* A difference stands in for the ratio if some time is 0. */
            double least = change.is_ratio ? change.low : 1 + change.low / change.typical[SIDE_OLD];
            pair->is_regression = least > limit;
            pair->may_be_regression = change.is_ratio && change.estimate > limit;
            comparison->regressions += pair->is_regression;
        }
    }
}

size_t count_untimed(const struct comparison *comparison)
{
    const size_t *verdicts = comparison->figures[FIGURE_WALL].verdicts;
    return comparison->matched - verdicts[VERDICT_UNCLEAR] - verdicts[VERDICT_LOWER] -
           verdicts[VERDICT_HIGHER];
}

bool is_cut_short(const struct comparison *comparison)
{
    const struct report *new = &comparison->reports[SIDE_NEW];
    bool lacks_results = false;
    for (size_t i = 0; i < new->note_count; i++) {
        const char *kind = new->notes[i].kind;
        lacks_results |= text_equal(kind, "running") || text_equal(kind, "unfinished") ||
                         text_equal(kind, "missing_shards");
    }
    return lacks_results && comparison->findings[FINDING_ONLY_OLD] > 0;
}

static enum gate decide_gate(const struct comparison *comparison)
{
    if (isnan(comparison->threshold))
        return GATE_NONE;
    if (comparison->regressions + comparison->findings[FINDING_NEWLY_FAILING] > 0)
        return GATE_FAILED;
    if (comparison->matched == 0 || comparison->ambiguous > 0 || is_cut_short(comparison))
        return GATE_NOT_COMPARABLE;
    return count_untimed(comparison) > 0 ? GATE_INCONCLUSIVE : GATE_PASSED;
}

int comparison_make(struct comparison *comparison, struct error *error)
{
    if (libm_load(error) < 0)
        return -ELIBACC;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        operand_list_batches(comparison->paths[side], &comparison->batches[side]);
        if (report_merge(&comparison->reports[side], &comparison->batches[side], error) < 0)
            return -EINVAL;
        report_take_notes(&comparison->reports[side]);
    }
    comparison_pair(comparison);
    list_figures(comparison);
    share_alpha(comparison);
    find_outcomes(comparison);
    count_verdicts(comparison);
    comparison->gate = decide_gate(comparison);
    comparison_take_notes(comparison);
    return 0;
}

void comparison_free(struct comparison *comparison)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        report_free(&comparison->reports[side]);
        texts_free(&comparison->batches[side]);
    }
    for (size_t i = 0; i < comparison->note_count; i++)
        free(comparison->notes[i].text);
    free(comparison->notes);
    free(comparison->pairs);
    free(comparison->figures);
}
