#include "supervisor/compare/compare.h"

#include <errno.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/stream/say.h"
#include "supervisor/compare/formats.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/resource/masking.h"

#define EXIT_REGRESSION 1

/* 5, 2.5 or 10% */
static bool parse_percentage(const char *text, double *percent)
{
    size_t length = strspn(text, "0123456789.");
    char *end;
    *percent = strtod(text, &end);
    return length > 0 && end == text + length && (!*end || text_equal(end, "%")) &&
           isfinite(*percent);
}

static int make(const struct options *options, struct comparison *comparison, struct error *error)
{
    const char *threshold = options->fail_on_regression;
    if (options->json + options->markdown + options->html > 1)
        return error_set(error, EINVAL, "give only one of --json, --markdown and --html");
    if (threshold && !parse_percentage(threshold, &comparison->threshold))
        return error_set(error, EINVAL,
                         "--fail-on-regression takes a percentage, such as 5 or 2.5%%, not '%.80s'",
                         threshold);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        int *stories = &comparison->reports[side].stories;
        comparison->paths[side] = options->arguments.items[side];
        if (options->html && (*stories = file_open_unnamed()) < 0)
            return error_set(error, EIO, "cannot make a temporary file: %s", strerror(-*stories));
    }
    return comparison_make(comparison, error);
}

static void say_gate(const struct comparison *comparison)
{
    AUTO_FREE char *summary = gate_summary(comparison);
    AUTO_BUF line = {0};
    add_inline(&line, summary);
    say(own_secrets(), "%s", buf_text(&line));
}

int compare_run(const struct options *options)
{
    AUTO_COMPARISON comparison = {.reports = {{.stories = -1}, {.stories = -1}},
                                  .threshold = UNMEASURED};
    struct page page = {0};
    struct error error;
    if (make(options, &comparison, &error) < 0) {
        say(own_secrets(), "%s", error.text);
        return EXIT_USAGE;
    }
    if (options->json)
        comparison_format_json(&comparison, &page);
    else if (options->markdown)
        comparison_format_markdown(&comparison, &page);
    else if (options->html)
        comparison_format_html(&comparison, &page);
    else
        comparison_format_text(&comparison, &page);
    page_flush(&page, true);
    buf_free(&page.text);

    /* The other forms usually go to a file, and a job's log must say why it failed. */
    bool is_text = !options->json && !options->markdown && !options->html;
    if (comparison.gate == GATE_NOT_COMPARABLE || (!is_text && comparison.gate > GATE_PASSED))
        say_gate(&comparison);
    if (page.failure < 0)
        say(own_secrets(), "cannot write the comparison: %s", strerror(-page.failure));
    if (page.failure < 0 || comparison.gate == GATE_NOT_COMPARABLE)
        return EXIT_USAGE;
    return comparison.gate == GATE_FAILED ? EXIT_REGRESSION : EXIT_SUCCESS;
}
