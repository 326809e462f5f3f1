/* What a batch shows as it goes: one line that it rewrites on a terminal, and else a line a trial.
 * It never blocks. */
#pragma once

#include "helper/stream/outlet.h"
#include "supervisor/batch/line.h"

struct display {
    const struct plan *plan;
    struct outlet out;
    struct outlet err;
    bool is_live;  /* stderr is a terminal */
    bool is_plain; /* each trial gets a line on stdout */
    bool is_drawn;
    usec_t began;
    usec_t draw_at;
    int64_t finished_before;
};

void display_open(struct display *display, const struct plan *plan);
void display_trial(struct display *display, const struct finished *finished, bool is_retried);
void display_say(struct display *display, const char *format, ...) PRINTF_LIKE(2, 3);

/* Draws the progress line if it is due, and writes what the readers will take. */
void display_update(struct display *display, const struct order *const *running, size_t count);

/* Whether a reader is so far behind that no more trials should start. */
bool display_is_behind(const struct display *display);

/* "3 passed, 1 failed", to be freed. */
char *display_counts(const struct plan *plan);

/* Gives the readers until `deadline` to take the rest. */
void display_close(struct display *display, int signals, usec_t deadline);
