#include "teardown/kinds/processes/orphan_search.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/units.h"
#include "helper/cgroup/cgroup.h"
#include "helper/process/descendants.h"
#include "teardown/kinds/processes/env_scan.h"
#include "teardown/kinds/sandbox.h"

static int add_if_same(struct processes *found, int64_t pid, int64_t start)
{
    if (pid <= 0 || pid > INT32_MAX || processes_contain(found, (pid_t)pid))
        return 0;
    struct process process;
    int result = process_find((pid_t)pid, start, &process);
    if (result == 0)
        processes_add(found, &process);
    return result == -ESRCH ? 0 : result;
}

static int add_members(const char *cgroup, struct processes *found)
{
    AUTO_PROCESSES members = {0};
    int result = cgroup_list(cgroup, &members);
    for (size_t i = 0; i < members.count; i++)
        if (!processes_contain(found, members.items[i].pid))
            processes_add(found, &members.items[i]);
    return result;
}

static int add_remembered(const struct orphan_search *search, struct processes *found)
{
    int result = 0;
    for (size_t i = 0; i < search->holding->count && result == 0; i++) {
        const struct record *record = search->holding->records[i];
        int64_t pid = record_number(record, "leader", record_number(record, "holder", 0));
        result = add_if_same(found, pid, record_number(record, "start", -1));
    }
    for (size_t i = 0; i < search->known->count && result == 0; i++) {
        const struct resource *resource = search->known->items[i];
        int64_t pid = 0;
        int64_t start = 0;
        if (resource->id && resource->generation &&
            parse_number(resource->id, 1, INT32_MAX, &pid) &&
            parse_number(resource->generation, 0, INT64_MAX, &start))
            result = add_if_same(found, pid, start);
    }
    for (size_t i = 0; i < search->before->count && result == 0; i++)
        result = add_if_same(found, search->before->items[i].pid, search->before->items[i].start);
    return result;
}

/* While a recorded leader is there, even as a zombie, its group's number is still the run's. */
static int add_by_scan(const struct orphan_search *search, struct processes *found)
{
    AUTO_PROCESSES leaders = {0};
    for (size_t i = 0; i < search->holding->count; i++) {
        const struct record *record = search->holding->records[i];
        add_if_same(&leaders, record_number(record, "leader", 0),
                    record_number(record, "start", -1));
    }
    const struct release_context *context = search->context;
    /* What finished commands left in a reused sandbox has the run's id too, and is meant to stay.
     */
    bool by_id = !sandbox_is_shared(context->journal);
    if (leaders.count == 0 && (!by_id || env_scan_rules_out(context->journal)))
        return 0;
    int64_t began = env_scan_oldest(context->journal);
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        if (process->alive && process->start >= began && !processes_contain(found, process->pid) &&
            (processes_contain(&leaders, process->group) ||
             (by_id && env_scan_matches(process, context->run))))
            processes_add(found, process);
    }
    return result;
}

/* A holder that is exiting has had its namespace killed, but cannot finish until the command's
 * zombie is reaped, which a careless PID 1 never does. Its descendants are judged one by one. */
static bool is_spent_holder(const struct holding *holding, const struct process *process)
{
    for (size_t i = 0; i < holding->count && process->exiting; i++)
        if (record_number(holding->records[i], "holder", 0) == process->pid)
            return true;
    return false;
}

static int first_failure(int earlier, int later)
{
    return earlier < 0 ? earlier : later;
}

/* With the keeper gone, an empty cgroup says nothing of a process that left it. The journal keeps
 * that for the receipt, since a later sweep does not search again. */
static void record_search(const struct orphan_search *search)
{
    const struct release_context *context = search->context;
    if (context->dry_run || !holding_get(search->holding, "cgroup") ||
        journal_last(context->journal, "searched_by_marks"))
        return;
    AUTO_RECORD record = {0};
    record_add(&record, "searched_by_marks", "1");
    journal_append(context->journal, &record, JOURNAL_VOLATILE, NULL);
}

int orphan_search_run(const struct orphan_search *search, struct processes *found)
{
    record_search(search);
    AUTO_PROCESSES all = {0};
    /* A way of finding them that fails must not keep the others from being tried. */
    int result = 0;
    for (size_t i = 0; i < search->cgroups->count; i++)
        result = first_failure(result, add_members(search->cgroups->items[i], &all));
    result = first_failure(result, add_remembered(search, &all));
    result = first_failure(result, add_by_scan(search, &all));
    result = first_failure(result, descendants_add(&all, NULL));
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alive && all.items[i].pid != getpid() &&
            !is_spent_holder(search->holding, &all.items[i]))
            processes_add(found, &all.items[i]);
    return result;
}
