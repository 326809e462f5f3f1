#include "supervisor/report/report.h"

#include <errno.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/stream/say.h"
#include "supervisor/report/formats.h"
#include "supervisor/report/notes.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/resource/masking.h"

static int make(const struct options *options, struct report *report, struct error *error)
{
    if (options->json + options->csv + options->junit + options->markdown + options->html > 1)
        return error_set(error, EINVAL,
                         "give only one of --json, --csv, --junit, --markdown and --html");
    bool tells_stories = options->junit || options->markdown || options->html;
    if (tells_stories && (report->stories = file_open_unnamed()) < 0)
        return error_set(error, EIO, "cannot make a temporary file: %s",
                         strerror(-report->stories));
    if (report_merge(report, &options->arguments, error) < 0)
        return -EINVAL;
    report_take_notes(report);
    return 0;
}

/* For the forms in which they have no place, or one where few would look. */
static void say_notes(const struct report *report)
{
    for (size_t i = 0; i < report->note_count; i++) {
        AUTO_BUF line = {0};
        add_inline(&line, report->notes[i].text);
        say(own_secrets(), "%s", buf_text(&line));
    }
}

int report_run(const struct options *options)
{
    AUTO_REPORT report = {.stories = -1};
    struct page page = {0};
    struct error error;
    if (make(options, &report, &error) < 0) {
        say(own_secrets(), "%s", error.text);
        return EXIT_USAGE;
    }
    if (options->json)
        format_json(&report, &page);
    else if (options->csv)
        format_csv(&report, &page);
    else if (options->junit)
        format_junit(&report, &page);
    else if (options->markdown)
        format_markdown(&report, &page);
    else if (options->html)
        format_html(&report, &page);
    else
        format_text(&report, &page);
    page_flush(&page, true);
    buf_free(&page.text);
    if (options->csv || options->junit)
        say_notes(&report);
    if (page.failure < 0)
        say(own_secrets(), "cannot write the report: %s", strerror(-page.failure));
    return page.failure < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}
