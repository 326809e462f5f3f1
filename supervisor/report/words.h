/* How a report's parts are worded, and how other people's text is made harmless. */
#pragma once

#include "supervisor/report/tally.h"

#define FIGURES_COVER                                                                              \
    "Figures cover results that passed and are not tainted. The spread is the interquartile "      \
    "range (IQR)."

/* Enough digits for a figure that a program reads. */
#define EXACT "%.15g"

struct amount {
    char text[32];
};

/* Three digits and a unit, or a metric's bare number; "-" for UNMEASURED. */
struct amount amount_of(size_t figure, double value);

/* The same for one of a summary's statistics, after "≥" if it is a lower bound. */
struct amount statistic_amount(size_t figure, const struct summary *summary, size_t statistic);

/* For a program to read; "" for UNMEASURED. */
struct amount exact_amount(double value);

/* "1.25x", or "-" for UNMEASURED. */
struct amount ratio_amount(double ratio);

const char *plural(size_t count);

/* Adds text that is inert on a terminal, and stays on its line. */
void add_inline(struct buf *out, const char *text);

/* Adds any bytes as the text of an element or attribute, for XML and HTML alike. */
void add_markup(struct buf *out, const char *bytes, size_t length);

/* The same, with line ends spelled out. */
void add_inline_markup(struct buf *out, const char *text);

/* Adds text that stays text in a Markdown paragraph, list item or table cell, and on its line. */
void add_markdown(struct buf *out, const char *text);

/* These give raw text, to be freed. */

/* At most `limit` bytes of UTF-8: "…" stands for the middle of a longer text. */
char *shortened(const char *text, size_t limit);

/* The id, and which variant or source if there are several. */
char *tally_name(const struct tally *tally);

/* For people: the name, and after it the command of a trial whose id is only a position. */
char *tally_label(const struct tally *tally);

/* "level=3, file=a" */
char *tally_params(const struct tally *tally);

/* "process: 3 (sleep), container: 1 (web)", with or without the names. */
char *tally_leaks(const struct tally *tally, bool with_names);

/* "2 of 5 results, 1 retried attempt" */
char *tally_leakers(const struct tally *tally);
