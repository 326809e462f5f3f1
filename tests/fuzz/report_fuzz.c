/* Whatever a file of results holds, each form of its report is well formed and inert. */
#include "supervisor/report/formats.h"
#include "supervisor/report/notes.h"
#include "tests/fuzz/fuzz.h"

/* In the seeds and the dictionary; it must never come out as it went in. */
#define PLANTED_TAG "<evil"

static void check_json(const struct report *report, const struct buf *text)
{
    AUTO_JSON *document = parsed(text);
    CHECK(json_get(document, "trials")->length == report->tally_count);
}

static void check_csv(const struct report *report, const struct buf *text)
{
    size_t rows = 0;
    size_t commas = 0;
    size_t commas_in_a_row = 0;
    bool is_quoted = false;
    for (const char *at = text->data; *at; at++) {
        if (*at == '"' && !is_quoted && at[-1] != '"')
            CHECK(!strchr("=+-@", at[1]));
        is_quoted ^= *at == '"';
        commas += !is_quoted && *at == ',';
        if (!is_quoted && *at == '\n') {
            commas_in_a_row = rows++ ? commas_in_a_row : commas;
            CHECK(commas == rows * commas_in_a_row);
        }
    }
    CHECK(!is_quoted && rows == report->tally_count + 1);
}

static void check_markup(const struct report *report, const struct buf *text)
{
    (void)report;
    CHECK(!strstr(text->data, PLANTED_TAG));
    CHECK(!strstr(text->data, "\"nan") && !strstr(text->data, "\"-nan"));
}

static const struct form {
    void (*format)(const struct report *report, struct page *page);
    const char *controls;
    void (*check)(const struct report *report, const struct buf *text);
} forms[] = {
    {format_text, "\n\t", NULL},         {format_json, "\n", check_json},
    {format_csv, "\r\n\t", check_csv},   {format_junit, "\n\t", check_markup},
    {format_html, "\n\t", check_markup}, {format_markdown, "\n\t", check_markup},
};

static void check_form(const struct report *report, const struct form *form)
{
    struct buf written[2] = {0};
    struct page page = {0};
    capture(written);
    form->format(report, &page);
    page_flush(&page, true);
    capture(NULL);
    CHECK(written[0].length > 0 && is_inert(bytes_of(written), form->controls));
    if (form->check)
        form->check(report, written);
    buf_free(&page.text);
    buf_free(written);
}

/* The file is given twice, and must count once. */
void fuzz(struct bytes input)
{
    AUTO_CLOSE int file = file_of(input);
    AUTO_FREE char *path = path_of(file);
    AUTO_REPORT report = {.stories = file_of((struct bytes){"", 0})};
    struct error error = {0};
    if (report_merge(&report, &(struct texts){(char *[]){path, path, NULL}, 2}, &error) < 0) {
        CHECK(error.text[0]);
        return;
    }
    size_t results = 0;
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        results += report.totals[i];
    CHECK(results == report.totals[COUNT_RESULTS] && results == report.sources[0].results);
    report_take_notes(&report);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        check_form(&report, &forms[i]);
}
