/* What the HTML forms of a report and of a comparison share: the document and its tables. */
#pragma once

#include "supervisor/report/formats.h"

/* One page that fetches nothing, and may run no script but the one that sorts its tables. */
void html_begin(struct buf *out, const char *title);
void html_end(struct buf *out);

/* A long table is folded, since a browser lays out only the rows that are unfolded. Set `page`,
 * `style` and `header`, call table_next_row() before each row's cells, and then table_end(). */
struct table {
    struct page *page;
    const char *style;
    const char *header; /* <tr>s, of which the last has a <th> for each column */
    size_t rows;        /* how many there will be */
    size_t added;
};

void table_next_row(struct table *table);
void table_end(struct table *table);

/* Any text; "-" for NULL. */
void html_add_cell(struct buf *out, const char *text);

/* A cell that sorts by `value`, which may be UNMEASURED. `style` may be NULL. */
void html_add_number(struct buf *out, const char *style, double value, const char *text);

/* A heading of any text, over that many columns. */
void html_add_heading(struct buf *out, const char *text, size_t columns);

/* Any text on one line, cut to fit. All of it shows under the pointer. */
void html_add_label(struct buf *out, const char *text);

/* A large count above its name. `style` colours it, unless it is 0. */
void html_add_tile(struct buf *out, const char *style, size_t count, const char *name);

void html_add_notes(struct buf *out, const struct note *notes, size_t count);

/* A cell with why a trial did not pass, which unfolds to the end of its output if `with_facts`. */
void html_add_cause(struct buf *out, const struct report *report, const struct tally *tally,
                    bool with_facts);

/* A table of where a report's results come from. */
void html_add_sources(struct page *page, const struct report *report);
