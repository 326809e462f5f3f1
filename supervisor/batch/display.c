#include "supervisor/batch/display.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "helper/base/quote.h"
#include "helper/stream/say.h"
#include "supervisor/batch/label.h"

#define DRAW_INTERVAL (200 * MILLISECOND)
#define MOST_BEHIND 65536
#define WIPE "\r\033[K"

void display_open(struct display *display, const struct plan *plan)
{
    bool quiet = plan->options->quiet;
    bool is_terminal = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    *display = (struct display){
        .plan = plan,
        .out = OUTLET_CLOSED,
        .err = OUTLET_CLOSED,
        .is_live = !quiet && is_terminal,
        .is_plain = !quiet && !(is_terminal && isatty(STDOUT_FILENO)),
        .began = clock_now(),
        .finished_before = plan_finished(plan),
    };
    display->draw_at = display->is_live ? 0 : NEVER;
    outlet_open(&display->out, STDOUT_FILENO);
    outlet_open(&display->err, STDERR_FILENO);
}

static void wipe(struct display *display)
{
    buf_add_text(&display->err.pending, display->is_drawn ? WIPE : "");
    display->is_drawn = false;
}

void display_say(struct display *display, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    wipe(display);
    say_compose(&display->err.pending, display->plan->secrets, format, arguments);
    va_end(arguments);
}

static void describe(const struct finished *finished, bool is_retried, struct buf *out)
{
    const struct json *report = finished->report;
    const struct json *wall = json_get(json_get(json_get(report, "receipt"), "usage"), "wall_ms");
    enum result_outcome outcome = line_outcome(report);
    buf_format(out, "%s ", is_retried ? "retrying" : outcome_names[outcome]);
    for (const char *id = json_text(json_get(report, "trial")); id && *id; id++)
        buf_add_byte(out, (char)(*id == '\n' ? ' ' : *id));
    buf_add_text(out, " (");
    if (finished->order->repeat > 1)
        buf_format(out, "repeat %u, ", finished->order->repeat);
    if (finished->order->attempt > 1)
        buf_format(out, "attempt %u, ", finished->order->attempt);
    if (outcome == OUTCOME_FAILED && json_is(json_get(report, "status"), JSON_NUMBER))
        buf_format(out, "exit %s, ", json_get(report, "status")->text);
    buf_format(out, "%.3f s", json_is(wall, JSON_NUMBER) ? strtod(wall->text, NULL) / 1000 : 0);
    for (const struct json *leak = json_first(json_get(report, "leaks")); leak; leak = leak->next)
        buf_format(out, ", leaked %s: %s", leak->key, leak->text);
    buf_add_text(out, finished->is_tainted ? ", tainted)" : ")");
    const char *why = line_message(report);
    if (outcome == OUTCOME_FAILED && *why)
        buf_format(out, ": %.*s", (int)strcspn(why, "\n"), why);
    if (json_is(json_get(report, "named"), JSON_FALSE)) {
        buf_add_text(out, "  $ ");
        label_command(report, out);
    }
}

void display_trial(struct display *display, const struct finished *finished, bool is_retried)
{
    const struct plan *plan = display->plan;
    bool passed = line_outcome(finished->report) == OUTCOME_PASSED;
    if (!display->is_plain && (passed || !display->is_live))
        return;
    AUTO_BUF text = {0};
    buf_format(&text, "[%lld/%lld] ", (long long)plan_finished(plan), (long long)plan->total);
    describe(finished, is_retried, &text);
    struct buf *out = display->is_plain ? &display->out.pending : &display->err.pending;
    if (!display->is_plain)
        wipe(display);
    quote_terminal(out, text.data, text.length);
    buf_add_byte(out, '\n');
}

char *display_counts(const struct plan *plan)
{
    static const char *const words[OUTCOME_COUNT] = {"passed", "failed", "timed out", "hit a limit",
                                                     "unverified"};
    struct buf text = {0};
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        if (i == OUTCOME_PASSED || plan->counts[i] > 0)
            buf_format(&text, "%s%lld %s", i ? ", " : "", (long long)plan->counts[i], words[i]);
    return buf_take(&text);
}

static void draw(struct display *display, const struct order *const *running, size_t count)
{
    const struct plan *plan = display->plan;
    int64_t finished = plan_finished(plan);
    int64_t since = finished - display->finished_before;
    AUTO_FREE char *counts = display_counts(plan);
    AUTO_BUF line = {0};
    buf_format(&line, "%lld/%lld: %s", (long long)finished, (long long)plan->total, counts);
    if (since > 0) {
        double each = (double)(clock_now() - display->began) / SECOND / (double)since;
        long long left = (long long)(each * (double)(plan->total - finished) + 0.999);
        buf_format(&line, "; %lld:%02lld:%02lld left", left / 3600, left / 60 % 60, left % 60);
    }
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t columns = size.ws_col ? size.ws_col - 1U : 79;
    for (size_t i = 0; i < count && line.length <= columns; i++) {
        buf_add_text(&line, i ? ", " : "; running ");
        label_order(plan, running[i], &line);
    }
    label_fit(&line, columns);
    buf_format(&display->err.pending, WIPE "%s", buf_text(&line));
    display->is_drawn = true;
}

void display_update(struct display *display, const struct order *const *running, size_t count)
{
    if (clock_now() >= display->draw_at) {
        if (display->err.pending.length == 0 && tcgetpgrp(STDERR_FILENO) == getpgrp())
            draw(display, running, count);
        display->draw_at = clock_after(DRAW_INTERVAL);
    }
    outlet_flush(&display->out);
    outlet_flush(&display->err);
}

bool display_is_behind(const struct display *display)
{
    return display->out.pending.length + display->err.pending.length > MOST_BEHIND;
}

void display_close(struct display *display, int signals, usec_t deadline)
{
    struct outlet *outlets[] = {&display->out, &display->err};
    wipe(display);
    for (size_t i = 0; i < COUNT_OF(outlets); i++) {
        struct pollfd watched[] = {{outlets[i]->fd, POLLOUT, 0}, {signals, POLLIN, 0}};
        outlet_flush(outlets[i]);
        while (outlets[i]->pending.length > 0 &&
               poll(watched, 2, clock_poll_timeout(deadline)) > 0 && watched[0].revents)
            outlet_flush(outlets[i]);
        outlet_close(outlets[i]);
    }
}
