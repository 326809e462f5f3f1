/* --json. docs/compare.md describes it. */

#include <stdio.h>

#include "supervisor/compare/formats.h"

#define COMPARISON_VERSION 1

static const char *const side_keys[SIDE_COUNT] = {"old", "new"};
static const char *const finding_keys[FINDING_COUNT] = {
    "newly_failing", "newly_leaking", "still_failing", "fixed", "only_old", "only_new"};

/* The last digits of a double would show only the rounding of the logarithms. */
static void put_number(struct json_writer *writer, const char *key, double value)
{
    char number[32];
    snprintf(number, sizeof number, "%.13g", value);
    json_put_raw(writer, key, is_measured(value) ? number : NULL);
}

static void put_change(struct json_writer *writer, const char *key, size_t figure,
                       const struct change *change)
{
    json_begin_object(writer, key);
    json_put_text(writer, "verdict", verdict_words(figure, change->verdict));
    put_number(writer, "ratio", change->is_ratio ? change->estimate : UNMEASURED);
    put_number(writer, "difference", change->is_ratio ? UNMEASURED : change->estimate);
    put_number(writer, "low", change->low);
    put_number(writer, "high", change->high);
    put_number(writer, "p_value", change->p_value);
    put_number(writer, "old", change->typical[SIDE_OLD]);
    put_number(writer, "new", change->typical[SIDE_NEW]);
    json_put_integer(writer, "old_n", (int64_t)change->counts[SIDE_OLD]);
    json_put_integer(writer, "new_n", (int64_t)change->counts[SIDE_NEW]);
    if (figure == FIGURE_MEMORY)
        json_put_bool(writer, "lower_bound",
                      change->is_lower_bound[SIDE_OLD] || change->is_lower_bound[SIDE_NEW]);
    json_end_object(writer);
}

static void put_changes(struct json_writer *writer, const struct comparison *comparison,
                        const struct pair *pair, size_t first, size_t end)
{
    for (size_t figure = first; figure < end; figure++) {
        struct change change = pair_change(comparison, pair, figure);
        if (change.verdict != VERDICT_UNMEASURED)
            put_change(writer, comparison->figures[figure].key, figure, &change);
        else if (figure < BUILT_IN_FIGURES)
            json_put_raw(writer, comparison->figures[figure].key, NULL);
    }
}

static void put_tally(struct json_writer *writer, const char *key, const struct tally *tally)
{
    if (!tally) {
        json_put_raw(writer, key, NULL);
        return;
    }
    json_begin_object(writer, key);
    json_put_text(writer, "id", tally->id);
    json_put_text(writer, "command", tally->command);
    for (size_t column = 0; column < SHOWN_COUNTS; column++)
        json_put_integer(writer, count_name(shown_counts[column]),
                         tally->counts[shown_counts[column]]);
    json_put_text(writer, "cause", tally->cause);
    json_end_object(writer);
}

static void put_pair(struct json_writer *writer, const struct comparison *comparison,
                     const struct pair *pair)
{
    const struct tally *tally = pair_tally(pair);
    json_begin_object(writer, NULL);
    json_put_text(writer, "id", tally->id);
    json_begin_object(writer, "params");
    for (size_t i = 0; i < tally->param_count; i++)
        json_put_text(writer, tally->params[i].name, tally->params[i].value);
    json_end_object(writer);
    put_changes(writer, comparison, pair, 0, BUILT_IN_FIGURES);
    json_begin_object(writer, "metrics");
    put_changes(writer, comparison, pair, BUILT_IN_FIGURES, comparison->figure_count);
    json_end_object(writer);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        put_tally(writer, side_keys[side], pair->tallies[side]);
    json_end_object(writer);
}

static void put_gate(struct json_writer *writer, const struct comparison *comparison)
{
    static const char *const states[] = {[GATE_PASSED] = "passed",
                                         [GATE_INCONCLUSIVE] = "inconclusive",
                                         [GATE_FAILED] = "failed",
                                         [GATE_NOT_COMPARABLE] = "not_comparable"};
    AUTO_FREE char *summary = gate_summary(comparison);
    if (!summary) {
        json_put_raw(writer, "gate", NULL);
        return;
    }
    json_begin_object(writer, "gate");
    json_put_text(writer, "state", states[comparison->gate]);
    put_number(writer, "threshold_percent", comparison->threshold);
    json_put_text(writer, "text", summary);
    json_begin_array(writer, "regressions");
    for (size_t i = 0; i < comparison->pair_count; i++)
        if (comparison->pairs[i].is_regression)
            json_put_text(writer, NULL, pair_tally(&comparison->pairs[i])->id);
    json_end_array(writer);
    json_end_object(writer);
}

static void put_overview(struct json_writer *writer, const struct comparison *comparison)
{
    const size_t *verdicts = comparison->figures[FIGURE_WALL].verdicts;
    json_put_integer(writer, "comparison_version", COMPARISON_VERSION);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        json_begin_object(writer, side_keys[side]);
        json_put_text(writer, "path", comparison->paths[side]);
        json_put_bool(writer, "complete", !comparison->reports[side].is_incomplete);
        json_end_object(writer);
    }
    put_gate(writer, comparison);
    json_begin_object(writer, "totals");
    json_put_integer(writer, "compared", (int64_t)comparison->matched);
    json_put_integer(writer, "slower", (int64_t)verdicts[VERDICT_HIGHER]);
    json_put_integer(writer, "faster", (int64_t)verdicts[VERDICT_LOWER]);
    json_put_integer(writer, "unclear", (int64_t)verdicts[VERDICT_UNCLEAR]);
    json_put_integer(writer, "too_few_repeats", (int64_t)verdicts[VERDICT_TOO_FEW]);
    json_end_object(writer);
    json_put_notes(writer, comparison->notes, comparison->note_count);
}

void comparison_format_json(const struct comparison *comparison, struct page *page)
{
    struct json_writer writer = {.out = &page->text};
    json_begin_object(&writer, NULL);
    put_overview(&writer, comparison);
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
        json_begin_array(&writer, finding_keys[finding]);
        for (size_t i = 0; i < comparison->pair_count; i++) {
            if (comparison->pairs[i].findings[finding])
                json_put_text(&writer, NULL, pair_tally(&comparison->pairs[i])->id);
            page_flush(page, false);
        }
        json_end_array(&writer);
    }
    json_begin_array(&writer, "trials");
    for (size_t i = 0; i < comparison->pair_count; i++) {
        put_pair(&writer, comparison, &comparison->pairs[i]);
        page_flush(page, false);
    }
    json_end_array(&writer);
    json_end_object(&writer);
    buf_add_byte(&page->text, '\n');
}
