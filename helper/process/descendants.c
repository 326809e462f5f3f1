#include "helper/process/descendants.h"

#include <stdlib.h>
#include <unistd.h>

struct descendant_search {
    struct processes *processes;
    struct pidfd_snapshot *snapshot;
    pid_t parent;
    int failure;
};

static void add_child(int pid, void *context)
{
    struct descendant_search *search = context;
    if (processes_contain(search->processes, pid))
        return;
    struct process child = {0};
    int result = search->snapshot
                     ? pidfd_snapshot_read(search->snapshot, pid, search->parent, &child)
                     : process_read(pid, &child);
    if (result == 0 && child.parent == search->parent)
        processes_add(search->processes, &child);
    else if (result < 0 && !process_is_out_of_sight(result))
        search->failure = result;
}

static int by_parent(const void *left, const void *right)
{
    return ((const struct process *)left)->parent - ((const struct process *)right)->parent;
}

static void add_scanned_children(struct descendant_search *search, const struct processes *sorted)
{
    size_t first = 0;
    for (size_t end = sorted->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (sorted->items[middle].parent < search->parent)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < sorted->count && sorted->items[first].parent == search->parent; first++)
        add_child(sorted->items[first].pid, search);
}

int descendants_add(struct processes *processes, struct pidfd_snapshot *snapshot)
{
    AUTO_PROCESSES all = {0}; /* sorted, so no longer to be searched by pid */
    struct descendant_search search = {.processes = processes, .snapshot = snapshot};
    bool listed = processes->count == 0 || access("/proc/thread-self/children", R_OK) == 0;
    if (!listed)
        search.failure = processes_scan(&all);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_parent);

    for (size_t i = 0; i < processes->count; i++) {
        struct process parent = processes->items[i];
        search.parent = parent.pid;
        if (!listed)
            add_scanned_children(&search, &all);
        else if (parent.alive && !parent.serial)
            process_each_child(&parent, add_child, &search);
    }
    return search.failure;
}
