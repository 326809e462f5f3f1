#include "supervisor/batch/schedule.h"

#include <errno.h>
#include <string.h>

#include "supervisor/batch/spec.h"

static struct task *find_task(struct schedule *schedule, uint32_t ordinal)
{
    for (size_t i = 0; i < schedule->count; i++)
        if (schedule->tasks[i].next.entry.ordinal == ordinal)
            return &schedule->tasks[i];
    return NULL;
}

static void drop_task(struct schedule *schedule, struct task *task)
{
    memmove(task, task + 1, (size_t)(schedule->tasks + --schedule->count - task) * sizeof *task);
}

static bool is_wanted(const struct schedule *schedule, uint32_t ordinal)
{
    return plan_wants(schedule->plan, ordinal, schedule->round) &&
           !(schedule->failed && schedule->failed[ordinal / 8] >> ordinal % 8 & 1);
}

static bool has_begun(const struct schedule *schedule, uint32_t ordinal)
{
    for (uint32_t repeat = schedule->round - 1; repeat > 0; repeat--)
        if (plan_wants(schedule->plan, ordinal, repeat))
            return true;
    return false;
}

/* 0 if no repeat after that one is wanted. */
static uint32_t repeat_after(const struct plan *plan, const struct order *order)
{
    for (uint32_t repeat = order->repeat + 1; repeat <= plan->options->batch.repeat; repeat++)
        if (plan_wants(plan, order->entry.ordinal, repeat))
            return repeat;
    return 0;
}

static int step_around(const struct plan *plan, struct entry *entry, struct error *error)
{
    if (entry->ordinal == plan->input.count)
        *entry = (struct entry){0};
    return input_next(&plan->input, entry, error);
}

/* Trials of one length would each keep to one slot, and so to its cores. So a round starts that
 * much further down the file that every trial moves on by a slot. */
static int move_start(struct schedule *schedule, struct error *error)
{
    const struct plan *plan = schedule->plan;
    const struct batch_options *options = &plan->options->batch;
    int64_t steps = (plan->total / options->repeat - 1) % options->jobs;
    for (steps *= plan->shards; steps > 0; steps--)
        if (step_around(plan, &schedule->first, error) < 0)
            return -EIO;
    return 0;
}

/* A round that has all its results is passed over without reading the file. */
static int begin_round(struct schedule *schedule, struct error *error)
{
    const struct plan *plan = schedule->plan;
    uint32_t ordinal = plan->shard;
    schedule->round++;
    while (ordinal <= plan->input.count && !is_wanted(schedule, ordinal))
        ordinal += plan->shards;
    if (ordinal > plan->input.count)
        return 0;
    if (schedule->round > 1 && move_start(schedule, error) < 0)
        return -EIO;
    schedule->reached = schedule->first;
    schedule->left = plan->input.count;
    return 0;
}

/* Moves `reached` to the next trial that is due. Returns 1, 0 after the last round, or -errno. */
static int reach_trial(struct schedule *schedule, struct error *error)
{
    while (!schedule->is_held || !is_wanted(schedule, schedule->reached.ordinal)) {
        schedule->is_held = schedule->left > 0;
        if (schedule->left == 0 && schedule->round == schedule->plan->options->batch.repeat)
            return 0;
        int result = schedule->left == 0 ? begin_round(schedule, error)
                                         : step_around(schedule->plan, &schedule->reached, error);
        if (result < 0)
            return result;
        schedule->left -= schedule->is_held;
    }
    return 1;
}

static void give_from_task(struct schedule *schedule, struct task *task, struct order *order)
{
    *order = task->next;
    task->is_waiting = order->needs_setup || task->warmups > 0;
    if (task->warmups > 0)
        order->repeat = 0;
    else
        task->next.repeat = order->setup_failure.status ? repeat_after(schedule->plan, order) : 0;
    if (!task->is_waiting && task->next.repeat == 0)
        drop_task(schedule, task);
}

static int begin_trial(struct schedule *schedule, struct order *order, struct error *error)
{
    const struct plan *plan = schedule->plan;
    AUTO_SPEC spec = {0};
    if (schedule->template_number != order->entry.number) {
        if (spec_read(&spec, plan->options, &plan->input, &order->entry, error) < 0)
            return -EINVAL;
        schedule->template_number = order->entry.number;
        schedule->template_has_setup = spec.options.batch.setup != NULL;
    }
    order->needs_setup = schedule->template_has_setup;
    struct task *task = &schedule->tasks[schedule->count++];
    *task = (struct task){*order, .warmups = plan->options->batch.warmup};
    give_from_task(schedule, task, order);
    return 1;
}

int schedule_next(struct schedule *schedule, struct order *order, struct error *error)
{
    for (size_t i = 0; i < schedule->count; i++) {
        if (!schedule->tasks[i].is_waiting) {
            give_from_task(schedule, &schedule->tasks[i], order);
            return 1;
        }
    }
    int result = reach_trial(schedule, error);
    /* To pass over a trial that is not ready would let the others get rounds ahead of it. */
    if (result <= 0 || find_task(schedule, schedule->reached.ordinal))
        return result < 0 ? result : 0;
    schedule->is_held = false;
    *order = (struct order){schedule->reached, schedule->round, .attempt = 1};
    return has_begun(schedule, order->entry.ordinal) ? 1 : begin_trial(schedule, order, error);
}

void schedule_set_up(struct schedule *schedule, const struct order *order)
{
    struct task *task = find_task(schedule, order->entry.ordinal);
    task->next.needs_setup = false;
    if (order->repeat > 0)
        drop_task(schedule, task);
}

void schedule_warmed(struct schedule *schedule, const struct order *order)
{
    struct task *task = find_task(schedule, order->entry.ordinal);
    task->is_waiting = false;
    task->warmups--;
}

void schedule_fail_setup(struct schedule *schedule, const struct order *order,
                         const struct setup_failure *failure)
{
    uint32_t ordinal = order->entry.ordinal;
    if (!schedule->failed)
        schedule->failed = memory_new(schedule->plan->input.count / 8 + 1);
    schedule->failed[ordinal / 8] |= (unsigned char)(1U << ordinal % 8);
    struct task *task = find_task(schedule, ordinal);
    uint32_t repeat = order->repeat ? repeat_after(schedule->plan, order) : task->next.repeat;
    *task = (struct task){.next = {order->entry, repeat, .attempt = 1, .setup_failure = *failure}};
    if (repeat == 0)
        drop_task(schedule, task);
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->failed);
}
