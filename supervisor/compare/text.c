/* A comparison on a terminal. As in a report, the id is each row's last column, and the summary
 * comes last, where it stays in sight. */

#include "supervisor/compare/formats.h"
#include "supervisor/report/last_output.h"

#define ROW "%*s %*s %9s  %-18s %7s  %-19s  "
#define AMOUNT_WIDTH 11

/* printf() counts bytes, and "≥" has three. */
static int amount_width(const struct change *change, enum side side)
{
    return AMOUNT_WIDTH + (change->is_lower_bound[side] ? 2 : 0);
}

static void add_line(struct page *page, const char *text)
{
    add_inline(&page->text, text);
    buf_add_byte(&page->text, '\n');
    page_flush(page, false);
}

static void add_figure(const struct comparison *comparison, size_t figure, struct page *page)
{
    if (comparison->figures[figure].verdicts[VERDICT_UNMEASURED] == comparison->pair_count)
        return;
    add_line(page, compared_title(comparison, figure));
    buf_format(&page->text, ROW "id\n", AMOUNT_WIDTH, "old", AMOUNT_WIDTH, "new", "ratio",
               "95% interval", "n", "verdict");
    for (size_t i = 0; i < comparison->pair_count; i++) {
        struct change change = pair_change(comparison, &comparison->pairs[i], figure);
        if (change.verdict == VERDICT_UNMEASURED)
            continue;
        struct change_cells cells = change_cells(figure, &change);
        AUTO_FREE char *label = pair_label(&comparison->pairs[i]);
        buf_format(&page->text, ROW, amount_width(&change, SIDE_OLD), cells.typical[SIDE_OLD].text,
                   amount_width(&change, SIDE_NEW), cells.typical[SIDE_NEW].text,
                   cells.estimate.text, cells.interval, cells.repeats,
                   verdict_words(figure, change.verdict));
        add_line(page, label);
    }
    buf_add_byte(&page->text, '\n');
}

static void add_finding(const struct comparison *comparison, enum finding finding,
                        struct page *page)
{
    if (comparison->findings[finding] == 0)
        return;
    add_line(page, finding_titles[finding]);
    for (size_t i = 0; i < comparison->pair_count; i++) {
        if (!comparison->pairs[i].findings[finding])
            continue;
        AUTO_FREE char *line = finding_line(&comparison->pairs[i], finding);
        buf_add_text(&page->text, "  ");
        add_line(page, line);
        if (finding == FINDING_NEWLY_FAILING)
            buf_add_text(&page->text, last_output(&comparison->reports[SIDE_NEW],
                                                  comparison->pairs[i].tallies[SIDE_NEW]));
    }
    buf_add_byte(&page->text, '\n');
}

void comparison_format_text(const struct comparison *comparison, struct page *page)
{
    AUTO_FREE char *summary = comparison_summary(comparison);
    AUTO_FREE char *gate = gate_summary(comparison);
    for (size_t figure = 0; figure < comparison->figure_count; figure++)
        add_figure(comparison, figure, page);
    if (comparison->matched > 0)
        buf_add_text(&page->text, COMPARISON_COVERS "\n\n");
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
        add_finding(comparison, finding, page);
    add_line(page, summary);
    for (size_t i = 0; i < comparison->note_count; i++) {
        buf_add_text(&page->text, "Note: ");
        add_line(page, comparison->notes[i].text);
    }
    if (gate)
        add_line(page, gate);
}
