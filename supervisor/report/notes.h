/* Finds what is missing from a report, and what makes its figures hard to trust. */
#pragma once

#include "supervisor/report/merge.h"

void report_take_notes(struct report *report);

/* Only the notes on how the sources' machines and settings differ. */
void report_note_differences(struct report *report);

/* A list that names its first few items. Start from {0}. */
struct examples {
    struct buf text;
    size_t count;
};

void add_example(struct examples *examples, const char *format, ...) PRINTF_LIKE(2, 3);

/* "a, b, c, d, e and 3 more", to be freed. */
char *take_examples(struct examples *examples);
