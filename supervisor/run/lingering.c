#include "supervisor/run/lingering.h"

static bool is_for_exec(const struct run *run)
{
    return run->shared->life.phase == PHASE_EXEC_LINGERING;
}

/* The helper's orphans and the --exec command's have the same parent. One that has left its process
 * group is taken for the --exec command's if it began later than the --exec command. */
static void keep_exec_processes(const struct shared_state *shared, struct processes *all)
{
    AUTO_PROCESSES helpers = {0};
    struct processes exec_processes = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->items[i];
        bool is_helpers =
            process->group != shared->exec_command.pid &&
            (process->pid == shared->command.pid || process->group == shared->command.pid ||
             process->start < shared->exec_command.start ||
             processes_contain(&helpers, process->parent));
        processes_add(is_helpers ? &helpers : &exec_processes, process);
    }
    processes_free(all);
    *all = exec_processes;
}

bool lingering_look(struct run *run)
{
    AUTO_PROCESSES left = {0};
    tree_list(&run->tree, &left);
    keep_take(&run->tree.keep, &left, NULL);
    if (is_for_exec(run))
        keep_exec_processes(run->shared, &left);
    bool is_busy = linger_look(&run->linger, &left);
    /* A list can miss a process that is being handed to a new parent; the kernel's count cannot. */
    return is_busy && (left.count > 0 || !is_for_exec(run));
}

bool lingering_begin(struct run *run)
{
    const struct shared_state *shared = run->shared;
    const struct child *child = is_for_exec(run) ? &shared->exec_command : &shared->command;
    linger_begin(&run->linger, child->input, run->options->linger);
    return run->options->linger > 0 && lingering_look(run);
}

usec_t lingering_next_look(const struct run *run)
{
    return lingering_is_under_way(run) ? run->linger.looked_at + LINGER_INTERVAL : NEVER;
}

void lingering_cut_short(struct run *run)
{
    lingering_look(run);
    linger_name_unfinished(&run->linger, &run->shared->cut_off);
}
