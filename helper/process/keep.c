#include "helper/process/keep.h"

#include <fnmatch.h>
#include <string.h>

#include "helper/base/buf.h"

/* Bounds the walk up, which a pid that is reused meanwhile could lead in a circle. */
#define MAX_ANCESTORS 64

static bool matches(const struct texts *globs, const struct process *process)
{
    AUTO_TEXTS argv = {0};
    AUTO_BUF line = {0};
    process_read_argv(process->pid, &argv);
    for (size_t i = 0; i < argv.count; i++)
        buf_format(&line, "%s%s", i ? " " : "", argv.items[i]);
    const char *names[] = {process->name, argv.count ? basename(argv.items[0]) : "",
                           buf_text(&line)};
    for (size_t i = 0; i < globs->count; i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (fnmatch(globs->items[i], names[j], 0) == 0)
                return true;
    return false;
}

bool keep_covers(const struct keep *keep, pid_t pid)
{
    struct process process = {.parent = pid};
    for (int i = 0; keep_has_rules(keep) && i < MAX_ANCESTORS; i++) {
        pid_t next = process.parent;
        if (next == keep->commands[0] || next == keep->commands[1] || next == keep->keeper ||
            process_read(next, &process) < 0 || !process.alive || process.start < keep->since)
            return false;
        /* custody's own command line holds the glob. */
        if (text_equal(process.name, "custody"))
            return false;
        if (matches(keep->globs, &process))
            return true;
    }
    return false;
}

void keep_take(const struct keep *keep, struct processes *all, struct processes *kept)
{
    if (!keep_has_rules(keep))
        return;
    struct processes rest = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->items[i];
        if (!keep_covers(keep, process->pid))
            processes_add(&rest, process);
        else if (kept && !processes_contain(kept, process->pid))
            processes_add(kept, process);
    }
    processes_free(all);
    *all = rest;
}
