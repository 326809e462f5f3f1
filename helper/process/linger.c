#include "helper/process/linger.h"

#include <errno.h>

#include "helper/base/buf.h"

#define NAMES_GIVEN 3

/* Processes that have all been idle for this long are taken to be daemons. */
#define QUIET (150 * MILLISECOND)

/* A server's timers use less than this share of a CPU, and real work uses more. */
#define IDLE_PERCENT 10

/* The oldest processes are listed first, and a larger tree is judged by them alone. */
#define MAX_WATCHED 256

struct linger_sample {
    struct activity activity;
    int64_t must_read; /* its `read` once it has taken the input that it had at the first look */
    usec_t worked_at;  /* 0 if it never has */
};

void linger_begin(struct linger_watch *linger, ino_t outside, usec_t bound)
{
    linger_free(linger);
    *linger = (struct linger_watch){.outside = outside, .bound = bound, .busy_at = clock_now()};
}

void linger_free(struct linger_watch *linger)
{
    processes_free(&linger->seen);
    free(linger->samples);
    linger->samples = NULL;
}

static const struct linger_sample *earlier(const struct linger_watch *linger,
                                           const struct process *process)
{
    const struct process *same = processes_find(&linger->seen, process->pid);
    return same && same->start == process->start ? &linger->samples[same - linger->seen.items]
                                                 : NULL;
}

static struct linger_sample sample(const struct linger_watch *linger, const struct process *process,
                                   usec_t now)
{
    const struct linger_sample *before = earlier(linger, process);
    struct linger_sample taken = before ? *before : (struct linger_sample){0};
    struct activity *activity = &taken.activity;
    activity_read(process, linger->outside, activity);
    if (!before)
        taken.must_read = activity->read + activity->unread;
    usec_t used = activity->cpu - (before ? before->activity.cpu : 0);
    bool has_input = activity->input_has_ended || activity->unread > 0;
    /* A short sleep of a process that has input is a pause between two pieces of work. */
    bool is_pausing = has_input && activity->sleep > 0 && activity->sleep < linger->bound;
    if (activity->is_running || activity->is_writing || is_pausing ||
        (linger->looked_at && used * 100 > (now - linger->looked_at) * IDLE_PERCENT) ||
        (before && has_input && activity->read != before->activity.read))
        taken.worked_at = now;
    return taken;
}

static bool has_output_to_take(const struct linger_sample *taken)
{
    return taken->activity.input_has_ended && taken->activity.unread > 0;
}

bool linger_look(struct linger_watch *linger, const struct processes *processes)
{
    usec_t now = clock_now();
    size_t count = processes->count < MAX_WATCHED ? processes->count : MAX_WATCHED;
    struct processes seen = {0};
    struct linger_sample *samples = memory_resize(NULL, count, sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        samples[i] = sample(linger, &processes->items[i], now);
        if (samples[i].worked_at == now || has_output_to_take(&samples[i]))
            linger->busy_at = now;
        processes_add(&seen, &processes->items[i]);
    }
    linger_free(linger);
    linger->seen = seen;
    linger->samples = samples;
    linger->looked_at = now;
    return now - linger->busy_at < QUIET;
}

/* While a daemon holds its input open, a reader owes only what was there when the command exited.
 */
static bool is_unfinished(const struct linger_watch *linger, const struct linger_sample *taken)
{
    const struct activity *activity = &taken->activity;
    bool is_working = taken->worked_at && linger->looked_at - taken->worked_at < QUIET;
    if (activity->input_has_ended)
        return activity->unread > 0 || is_working;
    return activity->is_writing && activity->unread > 0 && activity->read < taken->must_read;
}

void linger_name_unfinished(const struct linger_watch *linger, struct error *names)
{
    AUTO_BUF text = {0};
    size_t count = 0;
    for (size_t i = 0; i < linger->seen.count; i++)
        if (is_unfinished(linger, &linger->samples[i]) && count++ < NAMES_GIVEN)
            buf_format(&text, "%s%s (pid %d)", count > 1 ? ", " : "", linger->seen.items[i].name,
                       linger->seen.items[i].pid);
    if (count > 0)
        error_set(names, ETIMEDOUT, "%s%s", text.data, count > NAMES_GIVEN ? " and others" : "");
}
