#include "helper/process/descendants.h"

#include <stdlib.h>
#include <unistd.h>

struct descent {
    struct processes *processes;
    struct glance *glance;
    pid_t parent;
    int failure;
};

static void add_child(int pid, void *context)
{
    struct descent *descent = context;
    if (processes_contain(descent->processes, pid))
        return;
    struct process child = {0};
    int result = descent->glance ? glance_read(descent->glance, pid, descent->parent, &child)
                                 : process_read(pid, &child);
    if (result == 0 && child.parent == descent->parent)
        processes_add(descent->processes, &child);
    else if (result < 0 && !process_is_out_of_sight(result))
        descent->failure = result;
}

static int by_parent(const void *left, const void *right)
{
    return ((const struct process *)left)->parent - ((const struct process *)right)->parent;
}

static void add_scanned_children(struct descent *descent, const struct processes *sorted)
{
    size_t first = 0;
    for (size_t end = sorted->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (sorted->items[middle].parent < descent->parent)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < sorted->count && sorted->items[first].parent == descent->parent; first++)
        add_child(sorted->items[first].pid, descent);
}

int descent_add(struct processes *processes, struct glance *glance)
{
    AUTO_PROCESSES all = {0}; /* sorted, so no longer to be searched by pid */
    struct descent descent = {.processes = processes, .glance = glance};
    bool listed = processes->count == 0 || access("/proc/thread-self/children", R_OK) == 0;
    if (!listed)
        descent.failure = processes_scan(&all);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_parent);

    for (size_t i = 0; i < processes->count; i++) {
        struct process parent = processes->items[i];
        descent.parent = parent.pid;
        if (!listed)
            add_scanned_children(&descent, &all);
        else if (parent.alive && !parent.serial)
            process_each_child(&parent, add_child, &descent);
    }
    return descent.failure;
}
