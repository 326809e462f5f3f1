#include "supervisor/compare/wording.h"

#include <stdio.h>

#include "supervisor/report/notes.h"

#define LONGEST_OLD_COMMAND 60

const char *const finding_titles[] = {"Newly failing", "Newly leaking", "Still failing",
                                      "Fixed",         "Only in OLD",   "Only in NEW"};

const char *compared_title(const struct comparison *comparison, size_t figure)
{
    return figure < BUILT_IN_FIGURES ? built_in_figures[figure].title
                                     : comparison->figures[figure].key;
}

const char *verdict_words(size_t figure, enum verdict verdict)
{
    static const char *const words[VERDICT_COUNT] = {"not measured", "too few repeats",
                                                     "no clear difference", "lower", "higher"};
    bool is_time = figure == FIGURE_WALL || figure == FIGURE_CPU;
    if (is_time && verdict == VERDICT_LOWER)
        return "faster";
    return is_time && verdict == VERDICT_HIGHER ? "slower" : words[verdict];
}

/* With more digits where three would make a clear change look like none. */
static struct amount ratio_digits(double ratio, enum verdict verdict, const char *suffix)
{
    struct amount amount = {"-"};
    bool is_clear = verdict == VERDICT_LOWER || verdict == VERDICT_HIGHER;
    if (is_clear && fabs(ratio - 1) < 0.0005)
        snprintf(amount.text, sizeof amount.text, "%.6f%s", ratio, suffix);
    else if (ratio >= 0.01 && ratio < 1e6)
        snprintf(amount.text, sizeof amount.text, "%.*f%s",
                 (ratio < 1000) + (ratio < 100) + (ratio < 10), ratio, suffix);
    else if (!isnan(ratio))
        snprintf(amount.text, sizeof amount.text, "%.2g%s", ratio, suffix);
    return amount;
}

static struct amount prefixed(const char *prefix, size_t figure, double value)
{
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%s%.28s", is_measured(value) ? prefix : "",
             amount_of(figure, value).text);
    return amount;
}

static struct amount change_amount(size_t figure, const struct change *change, double value,
                                   const char *suffix)
{
    return change->is_ratio ? ratio_digits(value, change->verdict, suffix)
                            : prefixed(value < 0 ? "-" : "+", figure, fabs(value));
}

struct change_cells change_cells(size_t figure, const struct change *change)
{
    struct change_cells cells = {.estimate = change_amount(figure, change, change->estimate, "x"),
                                 .interval = "-"};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        cells.typical[side] =
            prefixed(change->is_lower_bound[side] ? "≥" : "", figure, change->typical[side]);
    if (!isnan(change->low))
        snprintf(cells.interval, sizeof cells.interval, "%s to %s",
                 change_amount(figure, change, change->low, "").text,
                 change_amount(figure, change, change->high, "").text);
    snprintf(cells.repeats, sizeof cells.repeats, "%zu/%zu", change->counts[SIDE_OLD],
             change->counts[SIDE_NEW]);
    return cells;
}

char *pair_label(const struct pair *pair)
{
    const struct tally *old = pair->tallies[SIDE_OLD];
    const struct tally *shown = pair_tally(pair);
    AUTO_FREE char *label = tally_label(shown);
    if (old && !text_equal(old->id, shown->id))
        return text_format("%s (was %s)", label, old->id);
    if (!old || shown->is_named || old->command_hash == shown->command_hash)
        return text_copy(label);
    AUTO_FREE char *command = shortened(old->command, LONGEST_OLD_COMMAND);
    return text_format("%s (was: %s)", label, command);
}

static char *describe_failures(const struct tally *old, const struct tally *new)
{
    struct buf text = {0};
    uint32_t results = new->counts[COUNT_RESULTS];
    buf_format(&text, "%zu of %u result%s did not pass (%s)", count_failures(new), results,
               plural(results), new->cause);
    if (count_failures(old) > 0)
        buf_format(&text, ", and %zu of %u before", count_failures(old),
                   old->counts[COUNT_RESULTS]);
    return buf_take(&text);
}

char *finding_detail(const struct pair *pair, enum finding finding)
{
    const struct tally *old = pair->tallies[SIDE_OLD];
    const struct tally *new = pair->tallies[SIDE_NEW];
    if (finding == FINDING_NEWLY_FAILING || finding == FINDING_STILL_FAILING)
        return describe_failures(old, new);
    if (finding == FINDING_FIXED)
        return text_format("was %s", old->cause);
    if (finding != FINDING_NEWLY_LEAKING)
        return text_copy("");
    AUTO_FREE char *who = tally_leakers(new);
    AUTO_FREE char *what = tally_leaks(new, true);
    return text_format("%s left %s", who, what);
}

char *finding_line(const struct pair *pair, enum finding finding)
{
    AUTO_FREE char *label = pair_label(pair);
    AUTO_FREE char *detail = finding_detail(pair, finding);
    return TEXT_JOIN(label, *detail ? ": " : "", detail);
}

char *comparison_summary(const struct comparison *comparison)
{
    static const char *const findings[FINDING_COUNT] = {
        "newly failing", "newly leaking", "still failing", "fixed", "only in OLD", "only in NEW"};
    const size_t *verdicts = comparison->figures[FIGURE_WALL].verdicts;
    const char *separator = ": ";
    struct buf text = {0};
    buf_format(&text, "%zu trial%s compared", comparison->matched, plural(comparison->matched));
    for (enum verdict verdict = VERDICT_HIGHER; verdict >= VERDICT_TOO_FEW; verdict--) {
        if (verdicts[verdict] == 0)
            continue;
        buf_format(&text, "%s%zu %s%s", separator, verdicts[verdict],
                   verdict <= VERDICT_UNCLEAR ? "with " : "", verdict_words(FIGURE_WALL, verdict));
        separator = ", ";
    }
    separator = "; ";
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
        if (comparison->findings[finding] == 0)
            continue;
        buf_format(&text, "%s%zu %s", separator, comparison->findings[finding], findings[finding]);
        separator = ", ";
    }
    return buf_take(&text);
}

static char *describe_failed_gate(const struct comparison *comparison)
{
    size_t failures = comparison->findings[FINDING_NEWLY_FAILING];
    struct examples examples = {0};
    for (size_t i = 0; i < comparison->pair_count; i++)
        if (comparison->pairs[i].is_regression)
            add_example(&examples, "%.80s", pair_tally(&comparison->pairs[i])->id);
    AUTO_FREE char *list = take_examples(&examples);
    struct buf text = {0};
    buf_add_text(&text, "Gate failed: ");
    if (failures > 0)
        buf_format(&text, "%zu new failure%s%s", failures, plural(failures),
                   examples.count > 0 ? ", and " : "");
    if (examples.count > 0)
        buf_format(&text, "%zu trial%s clearly more than %g%% slower: %s", examples.count,
                   plural(examples.count), comparison->threshold, list);
    return buf_take(&text);
}

static char *describe_passed_gate(const struct comparison *comparison)
{
    struct examples examples = {0};
    for (size_t i = 0; i < comparison->pair_count; i++)
        if (comparison->pairs[i].may_be_regression)
            add_example(&examples, "%.80s", pair_tally(&comparison->pairs[i])->id);
    AUTO_FREE char *list = take_examples(&examples);
    struct buf text = {0};
    buf_format(&text, "Gate passed: no new failure, and no slowdown clearly past %g%%",
               comparison->threshold);
    if (examples.count > 0)
        buf_format(&text, ". More repeats would tell if %zu trial%s past it: %s", examples.count,
                   examples.count == 1 ? " is" : "s are", list);
    return buf_take(&text);
}

static const char *why_not_comparable(const struct comparison *comparison)
{
    if (comparison->ambiguous > 0)
        return "a side has the same id more than once";
    return is_cut_short(comparison) ? "NEW is incomplete, and has no result for some trials of OLD"
                                    : "OLD and NEW have no trial in common";
}

char *gate_summary(const struct comparison *comparison)
{
    switch (comparison->gate) {
    case GATE_PASSED:
        return describe_passed_gate(comparison);
    case GATE_INCONCLUSIVE:
        return text_format("Gate inconclusive: no new failure, but too few repeats to tell whether "
                           "%zu of %zu trial%s got slower (each side needs %d that pass)",
                           count_untimed(comparison), comparison->matched,
                           plural(comparison->matched), LEAST_REPEATS);
    case GATE_FAILED:
        return describe_failed_gate(comparison);
    case GATE_NOT_COMPARABLE:
        return text_format("Gate cannot decide: %s", why_not_comparable(comparison));
    default:
        return NULL;
    }
}
