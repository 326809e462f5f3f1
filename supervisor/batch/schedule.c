#include "supervisor/batch/schedule.h"

#include <string.h>

/* Returns whether there is one. */
static bool advance(const struct plan *plan, struct task *task)
{
    while (++task->repeat <= plan->options->batch.repeat)
        if (plan_wants(plan, task->entry.ordinal, task->repeat))
            return true;
    return false;
}

static int add_task(struct schedule *schedule, struct error *error)
{
    const struct plan *plan = schedule->plan;
    int result;
    while ((result = input_next(&plan->input, &schedule->reached, error)) > 0) {
        struct task task = {schedule->reached, .warmups = plan->options->batch.warmup};
        if (advance(plan, &task)) {
            schedule->tasks[schedule->count++] = task;
            break;
        }
    }
    return result;
}

int schedule_next(struct schedule *schedule, struct order *order, struct error *error)
{
    size_t at = 0;
    while (at < schedule->count && schedule->tasks[at].is_warming)
        at++;
    int result = at < schedule->count ? 1 : add_task(schedule, error);
    if (result <= 0)
        return result;
    struct task *task = &schedule->tasks[at];
    task->is_warming = task->warmups > 0;
    *order = (struct order){task->entry, task->is_warming ? 0 : task->repeat, .attempt = 1};
    if (!task->is_warming && !advance(schedule->plan, task))
        memmove(task, task + 1, (--schedule->count - at) * sizeof *task);
    return 1;
}

void schedule_warmed(struct schedule *schedule, const struct order *order)
{
    for (struct task *task = schedule->tasks; task < schedule->tasks + schedule->count; task++) {
        if (task->entry.ordinal == order->entry.ordinal) {
            task->is_warming = false;
            task->warmups--;
        }
    }
}
