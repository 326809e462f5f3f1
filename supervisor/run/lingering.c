#include "supervisor/run/lingering.h"

#include <errno.h>

#define NAMES_GIVEN 3

static bool is_for_guest(const struct run *run)
{
    return run->progress->life.phase == PHASE_GUEST_LINGERING;
}

/* The helper's orphans and the guest's have the same parent. One that has left its process group is
 * taken for the guest's if it began later than the guest. */
static void take_guests(const struct progress *progress, struct processes *all)
{
    AUTO_PROCESSES helpers = {0};
    struct processes guests = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->items[i];
        bool is_helpers =
            process->group != progress->guest.pid &&
            (process->group == progress->command.pid || process->start < progress->guest.start ||
             processes_contain(&helpers, process->parent));
        processes_add(is_helpers ? &helpers : &guests, process);
    }
    processes_free(all);
    *all = guests;
}

bool lingering_look(struct run *run)
{
    AUTO_PROCESSES left = {0};
    tree_list(&run->tree, &left);
    keep_take(&run->tree.keep, &left, NULL);
    if (is_for_guest(run))
        take_guests(run->progress, &left);
    bool is_busy = linger_look(&run->linger, &left);
    /* A list can miss a process that is being handed to a new parent; the kernel's count cannot. */
    return is_busy && (left.count > 0 || !is_for_guest(run));
}

bool lingering_begin(struct run *run)
{
    const struct progress *progress = run->progress;
    const struct child *child = is_for_guest(run) ? &progress->guest : &progress->command;
    linger_begin(&run->linger, child->input, run->options->linger);
    return run->options->linger > 0 && lingering_look(run);
}

usec_t lingering_next_look(const struct run *run)
{
    return lingering_is_under_way(run) ? run->linger.looked_at + LINGER_INTERVAL : NEVER;
}

void lingering_cut_short(struct run *run)
{
    AUTO_PROCESSES unfinished = {0};
    AUTO_BUF names = {0};
    lingering_look(run);
    linger_add_unfinished(&run->linger, &unfinished);
    for (size_t i = 0; i < unfinished.count && i < NAMES_GIVEN; i++)
        buf_format(&names, "%s%s (pid %d)", i ? ", " : "", unfinished.items[i].name,
                   unfinished.items[i].pid);
    if (unfinished.count > 0)
        error_set(&run->progress->cut_off, ETIMEDOUT, "%s%s", names.data,
                  unfinished.count > NAMES_GIVEN ? " and others" : "");
}
