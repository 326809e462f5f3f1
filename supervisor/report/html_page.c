#include "supervisor/report/html_page.h"

#include "bridge/docker/sha256.h"
#include "helper/base/base64.h"

#define FIRST_ROWS 30
#define ROWS_IN_A_FOLD 500

extern const char report_style[];
extern const char report_script[];

static void add_script_hash(struct buf *out)
{
    AUTO_FREE char *hex = sha256_hex(report_script);
    char digest[32];
    for (size_t i = 0; i < sizeof digest; i++)
        digest[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    base64_encode(out, digest, sizeof digest);
}

void html_begin(struct buf *out, const char *title)
{
    buf_add_text(out, "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
                      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                      "base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; "
                      "script-src 'sha256-");
    add_script_hash(out);
    buf_format(out,
               "'\">\n<meta name=viewport content='width=device-width, initial-scale=1'>\n"
               "<title>%s</title>\n<style>\n%s</style>\n<h1>%s</h1>",
               title, report_style, title);
}

void html_end(struct buf *out)
{
    buf_format(out, "<script>%s</script>\n</html>\n", report_script);
}

/* Ends the part of a table that is open, if any, and begins the next. */
static void begin_part(const struct table *table, struct buf *out)
{
    size_t row = table->added;
    size_t end = (row / ROWS_IN_A_FOLD + 1) * ROWS_IN_A_FOLD;
    if (row == 0)
        buf_add_text(out, "<div class=rows>");
    else
        buf_format(out, "</table></div>%s\n", row > FIRST_ROWS ? "</details>" : "");
    if (row == FIRST_ROWS)
        buf_format(out, "<details class=more><summary>%zu more</summary>", table->rows - row);
    if (row > 0)
        buf_format(out, "<details class=fold%s><summary>%zu to %zu</summary>",
                   table->rows <= ROWS_IN_A_FOLD ? " open" : "", row + 1,
                   end < table->rows ? end : table->rows);
    buf_format(out, "<div class=table><table class='%s'><thead>%s<tbody>", table->style,
               table->header);
}

void table_next_row(struct table *table)
{
    page_flush(table->page, false);
    if (table->added % ROWS_IN_A_FOLD == 0 || table->added == FIRST_ROWS)
        begin_part(table, &table->page->text);
    buf_add_text(&table->page->text, "\n<tr>");
    table->added++;
}

void table_end(struct table *table)
{
    if (table->added == 0)
        buf_add_text(&table->page->text, "<p class=dim>None.</p>\n");
    else
        buf_format(&table->page->text, "</table></div>%s</div>\n",
                   table->added > FIRST_ROWS ? "</details></details>" : "");
}

void html_add_cell(struct buf *out, const char *text)
{
    buf_add_text(out, "<td>");
    add_inline_markup(out, text ? text : "-");
}

void html_add_number(struct buf *out, const char *style, double value, const char *text)
{
    buf_add_text(out, "<td");
    if (style)
        buf_format(out, " class=%s", style);
    if (is_measured(value))
        buf_format(out, " data-n=" EXACT, value);
    buf_add_byte(out, '>');
    add_inline_markup(out, text);
}

void html_add_heading(struct buf *out, const char *text, size_t columns)
{
    buf_format(out, "<th class=name colspan=%zu>", columns);
    add_inline_markup(out, text);
}

void html_add_label(struct buf *out, const char *text)
{
    buf_add_text(out, "<span class=label title='");
    add_inline_markup(out, text);
    buf_add_text(out, "'>");
    add_inline_markup(out, text);
    buf_add_text(out, "</span>");
}

void html_add_tile(struct buf *out, const char *style, size_t count, const char *name)
{
    buf_format(out, "<div><b class=%s>%zu</b>%s</div>", count ? style : "zero", count, name);
}

void html_add_notes(struct buf *out, const struct note *notes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i == 0 ? "<ul class=notes><li>" : "<li>");
        add_inline_markup(out, notes[i].text);
        buf_add_text(out, i + 1 == count ? "</ul>\n" : "\n");
    }
}

void html_add_cause(struct buf *out, const struct report *report, const struct tally *tally,
                    bool with_facts)
{
    const struct sample *sample = tally->samples;
    while (sample->outcome == OUTCOME_PASSED)
        sample++;
    buf_format(out, "<td class=%s>%s", outcome_names[sample->outcome],
               with_facts ? "<details><summary>" : "");
    add_inline_markup(out, tally->cause);
    if (!with_facts)
        return;
    AUTO_BUF facts = {0};
    report_add_facts(report, sample, &facts);
    buf_add_text(out, "</summary><pre class=dim>");
    add_markup(out, buf_text(&facts), facts.length);
    buf_add_text(out, "</pre></details>");
}

void html_add_sources(struct page *page, const struct report *report)
{
    static const char *const keys[] = {"host", "cpu_model", "usable_cpus", "system", "kernel"};
    struct table table = {
        page, "",
        "<tr><th>path<th>shard<th>results<th>host<th>processor<th>CPUs<th>system<th>kernel",
        report->source_count, 0};
    struct buf *out = &page->text;
    for (size_t row = 0; row < report->source_count; row++) {
        const struct source *source = &report->sources[row];
        table_next_row(&table);
        html_add_cell(out, source->path);
        html_add_cell(out, json_text(json_get(source->batch, "shard")));
        buf_format(out, "<td>%zu", source->results);
        if (source->id)
            buf_format(out, " of %lld", (long long)source->planned);
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            const struct json *value = json_get(source->machine, keys[i]);
            html_add_cell(out, value ? value->text : NULL);
        }
    }
    table_end(&table);
}
