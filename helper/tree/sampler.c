#include "helper/tree/sampler.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/units.h"

/* A large tree is sampled less often, so that it takes at most one part in this of a CPU. */
#define CPU_SHARE 20

/* A sample is taken only if it could add one part in this to the peak, and is dropped if the tree
 * lost as much meanwhile. */
#define TOLERANCE 32

/* Returns the number after `label` in a file of the process, or 0. */
static int64_t read_number(pid_t pid, const char *file, const char *label)
{
    char text[512];
    AUTO_FREE char *path = TEXT_JOIN("/proc/", number_text(pid).text, file);
    const char *found =
        file_peek(AT_FDCWD, path, text, sizeof text) > 0 ? strstr(text, label) : NULL;
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* Cheap to read, but a page counts in full for every process that shares it. */
static int64_t resident_size(pid_t pid)
{
    return read_number(pid, "/statm", " ") * sysconf(_SC_PAGESIZE);
}

static int64_t add_resident_sizes(const struct processes *all)
{
    int64_t sum = 0;
    for (size_t i = 0; i < all->count; i++)
        sum += resident_size(all->items[i].pid);
    return sum;
}

/* The child of a vfork() shows all of its parent's memory as its own. */
static bool borrows_memory(const struct process *process)
{
    return process->is_fork && resident_size(process->pid) == resident_size(process->parent);
}

static int64_t add_proportional_sizes(const struct processes *all)
{
    int64_t sum = 0;
    for (size_t i = 0; i < all->count; i++)
        if (!borrows_memory(&all->items[i]))
            sum += read_number(all->items[i].pid, "/smaps_rollup", "\nPss:") * 1024;
    return sum;
}

static void take_sample(struct sampler *sampler, const struct tree *tree)
{
    AUTO_PROCESSES all = {0};
    tree_list(tree, &all);
    int64_t resident = all.count > 1 ? add_resident_sizes(&all) : 0;
    if (resident <= sampler->peak + sampler->peak / TOLERANCE)
        return;
    int64_t sum = add_proportional_sizes(&all);
    /* The shares of a process that ends go to the others, and may have been counted twice. */
    if (sum > sampler->peak && add_resident_sizes(&all) >= resident - resident / TOLERANCE)
        sampler->peak = sum;
}

static usec_t own_cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec / 1000;
}

void sampler_look(struct sampler *sampler, const struct tree *tree)
{
    usec_t before = own_cpu_time();
    take_sample(sampler, tree);
    usec_t pause = (own_cpu_time() - before) * CPU_SHARE;
    sampler->due = clock_after(pause > SAMPLE_INTERVAL ? pause : SAMPLE_INTERVAL);
}
