/* A slot's report as a line of the results. */
#pragma once

#include "supervisor/batch/schedule.h"

struct finished {
    const struct json *report; /* see supervisor/batch/trial.c */
    const struct order *order;
    size_t slot;
    int64_t started; /* seconds since 1970 */
    bool is_tainted;
};

enum result_outcome line_outcome(const struct json *report);

/* What custody said, without its name in front; or "". */
const char *line_message(const struct json *report);

void line_compose(const struct finished *finished, struct buf *line);
