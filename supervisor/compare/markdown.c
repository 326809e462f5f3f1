/* --markdown. The answer comes first. GitHub drops a job summary of more than 1 MiB, so a long
 * comparison is cut short, and each table begins with its clear changes. */

#include "supervisor/compare/formats.h"

#define MOST_ROWS 100 /* in a table or a list */
#define MOST_TABLES 15
#define MOST_NOTES 40
#define LONGEST_CELL 160
#define LONGEST_LINE 600

static void add_text(struct page *page, const char *before, const char *text, size_t limit,
                     const char *after)
{
    AUTO_FREE char *shown = shortened(text, limit);
    buf_add_text(&page->text, before);
    add_markdown(&page->text, shown);
    buf_add_text(&page->text, after);
    page_flush(page, false);
}

static void add_remainder(struct page *page, size_t count, size_t most, const char *noun)
{
    if (count > most)
        buf_format(&page->text, "\nThere %s %zu more %s%s, which `--json` gives.\n",
                   count - most == 1 ? "is" : "are", count - most, noun, plural(count - most));
}

static void add_finding(const struct comparison *comparison, enum finding finding,
                        struct page *page)
{
    if (comparison->findings[finding] == 0)
        return;
    buf_format(&page->text, "\n### %s\n\n", finding_titles[finding]);
    for (size_t i = 0, shown = 0; i < comparison->pair_count && shown < MOST_ROWS; i++) {
        if (!comparison->pairs[i].findings[finding])
            continue;
        AUTO_FREE char *line = finding_line(&comparison->pairs[i], finding);
        add_text(page, "- ", line, (size_t)2 * LONGEST_CELL, "\n");
        shown++;
    }
    add_remainder(page, comparison->findings[finding], MOST_ROWS, "trial");
}

static void add_row(const struct pair *pair, size_t figure, const struct change *change,
                    struct page *page)
{
    struct change_cells cells = change_cells(figure, change);
    const char *stress = change->verdict >= VERDICT_LOWER ? "**" : "";
    AUTO_FREE char *label = pair_label(pair);
    add_text(page, "| ", label, LONGEST_CELL, "");
    buf_format(&page->text, " | %s | %s | %s | %s | %s | %s%s%s |\n", cells.typical[SIDE_OLD].text,
               cells.typical[SIDE_NEW].text, cells.estimate.text, cells.interval, cells.repeats,
               stress, verdict_words(figure, change->verdict), stress);
}

static void add_table(const struct comparison *comparison, size_t figure, size_t rows,
                      struct page *page)
{
    add_text(page, "\n### ", compared_title(comparison, figure), LONGEST_CELL,
             "\n\n| trial | old | new | ratio | 95% interval | n | verdict |\n"
             "|---|--:|--:|--:|---|--:|---|\n");
    size_t shown = 0;
    for (enum verdict verdict = VERDICT_HIGHER; verdict >= VERDICT_TOO_FEW; verdict--) {
        size_t end = shown + comparison->figures[figure].verdicts[verdict];
        for (size_t i = 0; i < comparison->pair_count && shown < end && shown < MOST_ROWS; i++) {
            struct change change = pair_change(comparison, &comparison->pairs[i], figure);
            if (change.verdict != verdict)
                continue;
            add_row(&comparison->pairs[i], figure, &change, page);
            shown++;
        }
    }
    add_remainder(page, rows, MOST_ROWS, "trial");
}

void comparison_format_markdown(const struct comparison *comparison, struct page *page)
{
    AUTO_FREE char *summary = comparison_summary(comparison);
    AUTO_FREE char *gate = gate_summary(comparison);
    add_text(page, "## Comparison of ", comparison->paths[SIDE_OLD], LONGEST_CELL, " (OLD)");
    add_text(page, " and ", comparison->paths[SIDE_NEW], LONGEST_CELL, " (NEW)\n");
    if (gate)
        add_text(page, "\n**", gate, LONGEST_LINE, ".**\n");
    add_text(page, "\n", summary, LONGEST_LINE, ".\n");
    for (size_t i = 0; i < comparison->note_count && i < MOST_NOTES; i++)
        add_text(page, i == 0 ? "\n- Note: " : "- Note: ", comparison->notes[i].text, LONGEST_LINE,
                 "\n");
    add_remainder(page, comparison->note_count, MOST_NOTES, "note");
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
        add_finding(comparison, finding, page);
    size_t tables = 0;
    for (size_t figure = 0; figure < comparison->figure_count; figure++) {
        size_t rows =
            comparison->pair_count - comparison->figures[figure].verdicts[VERDICT_UNMEASURED];
        if (rows > 0 && tables++ < MOST_TABLES)
            add_table(comparison, figure, rows, page);
    }
    add_remainder(page, tables, MOST_TABLES, "metric");
    if (tables > 0)
        buf_add_text(&page->text, "\n" COMPARISON_COVERS "\n");
}
