/* The forms of a comparison. Each adds to `page->text`, and lets it go as it grows. */
#pragma once

#include "supervisor/compare/wording.h"
#include "supervisor/report/formats.h"

void comparison_format_text(const struct comparison *comparison, struct page *page);
void comparison_format_json(const struct comparison *comparison, struct page *page);
void comparison_format_markdown(const struct comparison *comparison, struct page *page);

/* In html.c; compare_run() is yet to call it. This needs the stories of both reports. */
void comparison_format_html(const struct comparison *comparison, struct page *page);
