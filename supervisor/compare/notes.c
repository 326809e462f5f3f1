#include "supervisor/compare/notes.h"

#include "supervisor/report/notes.h"
#include "supervisor/report/words.h"

/* "No clear difference" says little if it leaves room for a slowdown of this many percent. */
#define WIDE_INTERVAL 25

static const char *const side_names[SIDE_COUNT] = {"OLD", "NEW"};

/* Takes the text over. */
static void add_note(struct comparison *comparison, const char *kind, char *text)
{
    comparison->notes =
        memory_grow(comparison->notes, comparison->note_count, sizeof *comparison->notes);
    struct note *note = &comparison->notes[comparison->note_count++];
    note->kind = kind;
    note->text = text;
}

typedef bool pair_test(const struct comparison *comparison, const struct pair *pair);

static bool has_too_few(const struct comparison *comparison, const struct pair *pair)
{
    return pair_change(comparison, pair, FIGURE_WALL).verdict == VERDICT_TOO_FEW;
}

static bool is_imprecise(const struct comparison *comparison, const struct pair *pair)
{
    struct change change = pair_change(comparison, pair, FIGURE_WALL);
    return change.verdict == VERDICT_UNCLEAR && change.is_ratio &&
           change.high > 1 + WIDE_INTERVAL / 100.0;
}

static bool has_moved(const struct comparison *comparison, const struct pair *pair)
{
    (void)comparison;
    return !text_equal(pair->tallies[SIDE_OLD]->id, pair->tallies[SIDE_NEW]->id);
}

static bool has_other_command(const struct comparison *comparison, const struct pair *pair)
{
    const struct tally *old = pair->tallies[SIDE_OLD];
    const struct tally *new = pair->tallies[SIDE_NEW];
    return !has_moved(comparison, pair) &&
           (old->command_hash != new->command_hash || !text_equal(old->digest, new->digest));
}

static bool is_same_batch(const struct comparison *comparison, const struct pair *pair)
{
    (void)comparison;
    const char *batch = pair->tallies[SIDE_OLD]->batch;
    return batch && text_equal(batch, pair->tallies[SIDE_NEW]->batch);
}

static void note_pairs(struct comparison *comparison, pair_test *test, const char *kind,
                       const char *what)
{
    struct examples examples = {0};
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        if (pair->tallies[SIDE_OLD] && pair->tallies[SIDE_NEW] && test(comparison, pair))
            add_example(&examples, "%.80s", pair_tally(pair)->id);
    }
    AUTO_FREE char *list = take_examples(&examples);
    if (examples.count > 0)
        add_note(
            comparison, kind,
            text_format("%zu trial%s %s: %s", examples.count, plural(examples.count), what, list));
}

/* A side's own notes say how its sources differ, so its first stands for them all. */
static void note_machines(struct comparison *comparison)
{
    struct source firsts[SIDE_COUNT] = {comparison->reports[SIDE_OLD].sources[0],
                                        comparison->reports[SIDE_NEW].sources[0]};
    struct report both = {.sources = firsts, .source_count = SIDE_COUNT};
    report_note_differences(&both);
    for (size_t i = 0; i < both.note_count; i++)
        add_note(comparison, both.notes[i].kind, both.notes[i].text);
    free(both.notes);
}

static void note_methods(struct comparison *comparison, size_t figure)
{
    const struct texts *old = &comparison->reports[SIDE_OLD].methods[figure].texts;
    const struct texts *new = &comparison->reports[SIDE_NEW].methods[figure].texts;
    if (old->count > 0 && new->count > 0 && !text_equal(old->items[0], new->items[0]))
        add_note(comparison, "methods",
                 text_format("%s was measured by %.80s in OLD and by %.80s in NEW, which may be "
                             "the cause of a difference",
                             built_in_figures[figure].key, old->items[0], new->items[0]));
}

static void note_lone_metrics(struct comparison *comparison, enum side side)
{
    struct examples examples = {0};
    enum side other = side == SIDE_OLD ? SIDE_NEW : SIDE_OLD;
    for (size_t i = BUILT_IN_FIGURES; i < comparison->figure_count; i++)
        if (comparison->figures[i].numbers[other] == SIZE_MAX)
            add_example(&examples, "%.80s", comparison->figures[i].key);
    AUTO_FREE char *list = take_examples(&examples);
    if (examples.count > 0)
        add_note(comparison, "lone_metrics",
                 text_format("only %s has the metric%s %s", side_names[side],
                             plural(examples.count), list));
}

void comparison_take_notes(struct comparison *comparison)
{
    AUTO_FREE char *too_few = text_format("with too few repeats to tell (each side needs %d that "
                                          "pass; try --repeat 10)",
                                          LEAST_REPEATS);
    AUTO_FREE char *imprecise = text_format("too noisy to rule out a slowdown of %d%% (more "
                                            "repeats would help)",
                                            WIDE_INTERVAL);
    if (comparison->matched == 0)
        add_note(comparison, "nothing_in_common", text_copy("OLD and NEW have no trial in common"));
    if (comparison->ambiguous > 0)
        add_note(comparison, "ambiguous",
                 text_format("%zu trial%s of NEW could not be matched, since a side has the same "
                             "id more than once (give one batch, or its shards, for each side)",
                             comparison->ambiguous, plural(comparison->ambiguous)));
    note_pairs(comparison, is_same_batch, "same_batch", "from the same batch on both sides");
    note_pairs(comparison, has_too_few, "too_few_repeats", too_few);
    note_pairs(comparison, is_imprecise, "imprecise", imprecise);
    note_pairs(comparison, has_other_command, "commands", "ran with another command or options");
    note_pairs(comparison, has_moved, "moved", "moved in the file, and matched by command");
    note_machines(comparison);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        note_methods(comparison, figure);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct report *report = &comparison->reports[side];
        note_lone_metrics(comparison, side);
        for (size_t i = 0; i < report->note_count; i++)
            add_note(comparison, report->notes[i].kind,
                     text_format("in %s, %s", side_names[side], report->notes[i].text));
    }
}
