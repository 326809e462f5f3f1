/* --markdown: GitHub's dialect, for a job summary or a comment. */

#include <string.h>

#include "supervisor/report/formats.h"

/* GitHub refuses a job summary of more than 1 MiB, so each section takes no more rows after this.
 */
#define SECTION_BYTES 120000
#define MOST_OUTPUTS 20
#define LONGEST_TEXT 1200
#define MOST_PARAM_COLUMNS 8
#define MOST_FIGURE_COLUMNS (BUILT_IN_FIGURES + 12)

static size_t at_most(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

static void add_text(struct buf *out, const char *text)
{
    AUTO_FREE char *part = shortened(text, LONGEST_TEXT);
    add_markdown(out, part);
}

static void add_cell(struct buf *out, const char *text)
{
    buf_add_byte(out, ' ');
    add_text(out, text);
    buf_add_text(out, " |");
}

static void add_left_out(struct buf *out, size_t count, const char *noun)
{
    if (count > 0)
        buf_format(out, "\n%zu more %s%s not shown. `--json` and `--csv` have them all.\n", count,
                   noun, count == 1 ? " is" : "s are");
}

static void add_header(const struct report *report, struct buf *out)
{
    size_t params = at_most(report->param_names.texts.count, MOST_PARAM_COLUMNS);
    size_t figures = at_most(figure_count(&report->figures), MOST_FIGURE_COLUMNS);
    buf_add_text(out, "| Rank | Trial |");
    for (size_t i = 0; i < params; i++)
        add_cell(out, report->param_names.texts.items[i]);
    buf_add_text(out, " Passed | Wall time | IQR | Relative |");
    for (size_t figure = FIGURE_WALL + 1; figure < figures; figure++)
        add_cell(out, figure_title(&report->figures, figure));
    buf_add_text(out, "\n|---:|---|");
    for (size_t i = 0; i < params; i++)
        buf_add_text(out, "---|");
    for (size_t i = 0; i < 3 + figures; i++)
        buf_add_text(out, "---:|");
    buf_add_byte(out, '\n');
}

static void add_row(const struct report *report, const struct tally *tally, struct buf *out)
{
    size_t params = at_most(report->param_names.texts.count, MOST_PARAM_COLUMNS);
    size_t figures = at_most(figure_count(&report->figures), MOST_FIGURE_COLUMNS);
    AUTO_FREE char *label = tally_label(tally);
    if (tally->rank)
        buf_format(out, "| %u |", tally->rank);
    else
        buf_add_text(out, "| - |");
    add_cell(out, label);
    for (size_t i = 0; i < params; i++) {
        const char *value = tally_param(tally, report->param_names.texts.items[i]);
        add_cell(out, value ? value : "");
    }
    buf_format(out, " %u of %u |", tally->counts[OUTCOME_PASSED], tally->counts[COUNT_RESULTS]);
    for (size_t figure = 0; figure < figures; figure++) {
        struct summary summary = tally_summary(tally, figure);
        buf_format(out, " %s |", statistic_amount(figure, &summary, STATISTIC_MEDIAN).text);
        if (figure == FIGURE_WALL)
            buf_format(out, " %s | %s |", amount_of(figure, summary.of[STATISTIC_IQR]).text,
                       ratio_amount(tally->relative).text);
    }
    buf_add_byte(out, '\n');
}

static void add_trials(const struct report *report, struct buf *out)
{
    size_t end = out->length + SECTION_BYTES;
    size_t rows = 0;
    size_t figures = figure_count(&report->figures);
    size_t params = report->param_names.texts.count;
    buf_add_byte(out, '\n');
    add_header(report, out);
    for (; rows < report->ranked_count && out->length < end; rows++)
        add_row(report, &report->tallies[report->ranking[rows]], out);
    for (size_t i = 0; i < report->tally_count && out->length < end; i++) {
        if (report->tallies[i].rank == 0) {
            add_row(report, &report->tallies[i], out);
            rows++;
        }
    }
    buf_add_text(out, "\nThe table gives medians. " FIGURES_COVER "\n");
    add_left_out(out, report->tally_count - rows, "trial");
    add_left_out(out, params - at_most(params, MOST_PARAM_COLUMNS), "parameter");
    add_left_out(out, figures - at_most(figures, MOST_FIGURE_COLUMNS), "metric");
}

static void add_remarks(const struct report *report, const struct remarks *remarks, struct buf *out)
{
    size_t end = out->length + SECTION_BYTES;
    size_t rows = 0;
    size_t left_out = 0;
    for (size_t i = 0; i < report->tally_count; i++) {
        AUTO_FREE char *remark = remarks->of(report, &report->tallies[i]);
        left_out += remark && out->length >= end;
        if (!remark || left_out > 0)
            continue;
        AUTO_FREE char *label = tally_label(&report->tallies[i]);
        if (rows++ == 0)
            buf_format(out, "\n### %s\n\n| Trial | %s |\n|---|---|\n", remarks->title,
                       remarks->column);
        buf_add_byte(out, '|');
        add_cell(out, label);
        add_cell(out, remark);
        buf_add_byte(out, '\n');
    }
    add_left_out(out, left_out, "trial");
}

/* Markdown leaves what is inside <pre> alone, if that begins a line of its own. */
static void add_output(const struct report *report, const struct tally *tally, struct buf *out)
{
    const struct sample *sample = tally->samples;
    while (sample->outcome == OUTCOME_PASSED)
        sample++;
    AUTO_FREE char *label = tally_label(tally);
    AUTO_FREE char *title = shortened(label, LONGEST_TEXT);
    AUTO_BUF facts = {0};
    report_add_facts(report, sample, &facts);
    buf_add_text(out, "\n<details><summary>");
    add_inline_markup(out, title);
    buf_add_text(out, "</summary>\n\n<pre>");
    add_markup(out, buf_text(&facts), facts.length);
    buf_add_text(out, "</pre>\n\n</details>\n");
}

static void add_outputs(const struct report *report, struct buf *out)
{
    size_t end = out->length + SECTION_BYTES;
    for (size_t i = 0, shown = 0; i < report->tally_count && shown < MOST_OUTPUTS; i++) {
        size_t start = out->length;
        if (!report->tallies[i].cause)
            continue;
        add_output(report, &report->tallies[i], out);
        shown++;
        if (out->length > end)
            buf_resize(out, start);
    }
}

static void add_notes(const struct report *report, struct buf *out)
{
    size_t end = out->length + SECTION_BYTES;
    size_t shown = 0;
    for (; shown < report->note_count && out->length < end; shown++) {
        buf_add_text(out, shown == 0 ? "\n- **Note:** " : "- **Note:** ");
        add_text(out, report->notes[shown].text);
        buf_add_byte(out, '\n');
    }
    add_left_out(out, report->note_count - shown, "note");
}

void format_markdown(const struct report *report, struct page *page)
{
    struct buf *out = &page->text;
    buf_add_text(out, "## custody report\n\n");
    report_add_totals(report, out);
    buf_add_text(out, report->is_incomplete ? ". **Incomplete.**\n" : ".\n");
    add_notes(report, out);
    if (report->tally_count > 0)
        add_trials(report, out);
    add_remarks(report, &cause_remarks, out);
    add_outputs(report, out);
    add_remarks(report, &outlier_remarks, out);
    add_remarks(report, &leak_remarks, out);
}
