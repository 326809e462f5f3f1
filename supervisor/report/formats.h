/* The forms of a report. Each adds to `page->text`, and lets it go as it grows. */
#pragma once

#include "supervisor/report/merge.h"
#include "supervisor/report/remarks.h"
#include "supervisor/report/words.h"

struct page {
    struct buf text;
    int failure; /* of the first write that failed, as a negative errno */
};

/* Writes the text to stdout, if there is much of it or `is_last`. */
void page_flush(struct page *page, bool is_last);

void json_put_notes(struct json_writer *writer, const struct note *notes, size_t count);

void format_text(const struct report *report, struct page *page);
void format_json(const struct report *report, struct page *page);
void format_csv(const struct report *report, struct page *page);

/* These need the report's stories. */
void format_junit(const struct report *report, struct page *page);
void format_markdown(const struct report *report, struct page *page);
void format_html(const struct report *report, struct page *page);
