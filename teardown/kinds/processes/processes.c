#include "teardown/kinds/processes/processes.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/quote.h"
#include "helper/base/units.h"
#include "helper/cgroup/cgroup.h"
#include "helper/process/fuse.h"
#include "helper/tree/tree.h"
#include "teardown/journal/origin.h"
#include "teardown/kinds/processes/orphan_search.h"

#define SWEEP_GRACE (2 * SECOND)

struct held {
    const struct holding *holding;
    const struct release_context *context;
    enum origin origin;
    const char *cgroup;   /* NULL unless there is one, and this process can see it */
    struct texts cgroups; /* that one, and those that measure and limit the run */
    bool hidden;          /* the run has a cgroup that is not among them */
    struct processes alive;
    struct texts globs; /* of --keep-process */
    struct keep keep;
    struct processes kept;
    int unseen;     /* a negative errno, if it could not be told whether a cgroup is in sight */
    size_t removed; /* how many of `cgroups`, from the first, have been removed */
    bool waited;    /* the deadline for killing has been spent */
};

/* Without the view, no sweep could ever be sure of the cgroup. */
static int append_with_view(struct journal *journal, struct record *record, const char *key,
                            const char *mount, struct error *error)
{
    int64_t view = mount ? cgroup_view(mount) : 0;
    if (view < 0)
        return error_set(error, (int)-view, "cannot look at %s: %s", mount, strerror((int)-view));
    if (mount)
        record_add_number(record, key, view);
    return journal_append(journal, record, JOURNAL_VOLATILE, error);
}

int processes_record_mode(struct journal *journal, enum containment mode, const char *cgroup,
                          const char *mount, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, processes_kind.name, "", "processes");
    record_add(&record, "containment", containment_names[mode]);
    record_add(&record, "cgroup", cgroup);
    record_add(&record, "cgroup_mount", mount);
    AUTO_FREE char *mounts = fuse_list_mounts();
    if (!mounts && error_is_shortage(-errno))
        return error_from_errno(error, "cannot list the mounts");
    record_add(&record, "fuse_mounts", mounts);
    return append_with_view(journal, &record, "cgroup_view", mount, error);
}

int processes_record_meter(struct journal *journal, const char *cgroup, const char *mount,
                           struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, processes_kind.name, "", NULL);
    record_add(&record, "meter", cgroup);
    record_add(&record, "meter_mount", mount);
    return append_with_view(journal, &record, "meter_view", mount, error);
}

int processes_record(struct journal *journal, enum process_role role, pid_t pid, int64_t before,
                     struct error *error)
{
    int64_t start = process_start_of_child(pid, before);
    if (start < 0)
        return error_set(error, EIO, "cannot identify process %d: %s", pid, strerror((int)-start));
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, processes_kind.name, "", NULL);
    record_add_number(&record, role == ROLE_LEADER ? "leader" : "holder", pid);
    record_add_number(&record, "start", start);
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

int processes_record_choices(struct journal *journal, int stop_signal, const struct texts *kept,
                             struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < kept->count + (stop_signal != SIGTERM) && result == 0; i++) {
        AUTO_RECORD record = {0};
        if (i < kept->count)
            record_add(&record, "keep_process", kept->items[i]);
        else
            record_add_number(&record, "stop_signal", stop_signal);
        result = journal_append(journal, &record, JOURNAL_VOLATILE, error);
    }
    return result;
}

struct resource *processes_add_resource(struct resources *resources, enum resource_state state,
                                        const struct process *process,
                                        const struct evidence *evidence)
{
    AUTO_FREE char *id = text_format("%d", process->pid);
    struct resource *resource = resources_add(resources, state, "process", id, process->name);
    resource->generation = text_format("%lld", (long long)process->start);
    resource_set_evidence(resource, evidence);
    return resource;
}

/* A sweep does not know the run's secrets, so it leaves out what could hold one. */
static struct resource *add_live(const struct held *held, struct resources *found,
                                 enum resource_state state, const struct process *process)
{
    struct evidence evidence = {0};
    bool is_listed = found->count < TREE_MAX_LISTED;
    if (is_listed)
        evidence_gather(process, &evidence);
    if (!held->context->tree) {
        texts_free(&evidence.argv);
        text_replace(&evidence.directory, NULL);
    }
    struct resource *resource =
        processes_add_resource(found, state, process, is_listed ? &evidence : NULL);
    evidence_free(&evidence);
    return resource;
}

static bool mode_is(const struct held *held, enum containment mode)
{
    return text_equal(holding_get(held->holding, "containment"), containment_names[mode]);
}

static bool sees(struct held *held, const char *mount, const char *view)
{
    int64_t recorded = 0;
    if (held->context->tree)
        return true;
    if ((held->origin != ORIGIN_HERE && !held->context->contained) || !mount || !view ||
        !parse_number(view, 1, INT64_MAX, &recorded))
        return false;
    int64_t seen = cgroup_view(mount);
    held->unseen = seen < 0 ? (int)seen : held->unseen;
    return seen == recorded;
}

static void recall_keep(struct held *held)
{
    const struct journal *journal = held->context->journal;
    const struct record *keeper = journal_last(journal, "keeper");
    held->keep = (struct keep){.globs = &held->globs,
                               .since = record_number(keeper, "keeper_start", 0),
                               .keeper = (pid_t)record_number(keeper, "keeper", 0)};
    for (size_t i = 0, commands = 0; i < journal->count; i++) {
        const struct record *record = journal->records[i];
        if (record_get(record, "keep_process"))
            texts_add(&held->globs, record_get(record, "keep_process"));
        if (record_get(record, "leader") && commands < COUNT_OF(held->keep.commands))
            held->keep.commands[commands++] = (pid_t)record_number(record, "leader", 0);
    }
}

static void *open_held(const struct holding *holding, const struct release_context *context)
{
    struct held *held = memory_new(sizeof *held);
    *held = (struct held){.holding = holding, .context = context, .origin = ORIGIN_HERE};
    recall_keep(held);
    if (!context->tree)
        held->origin = origin_of(journal_header(context->journal));
    if (sees(held, holding_get(holding, "cgroup_mount"), holding_get(holding, "cgroup_view")))
        held->cgroup = holding_get(holding, "cgroup");
    if (held->cgroup)
        texts_add(&held->cgroups, held->cgroup);
    held->hidden = mode_is(held, CONTAIN_CGROUP) && !held->cgroup;
    for (size_t i = 0; i < holding->count; i++) {
        const struct record *record = holding->records[i];
        const char *meter = record_get(record, "meter");
        if (!meter)
            continue;
        if (sees(held, record_get(record, "meter_mount"), record_get(record, "meter_view")))
            texts_add(&held->cgroups, meter);
        else
            held->hidden = true;
    }
    return held;
}

static void close_held(void *self)
{
    struct held *held = self;
    processes_free(&held->alive);
    processes_free(&held->kept);
    texts_free(&held->globs);
    texts_free(&held->cgroups);
    free(held);
}

static struct resource *doubt(struct resources *found, const char *why)
{
    struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, "process", NULL, NULL);
    resource->detail = text_copy(why);
    return resource;
}

/* A process that is kept has to leave the run's cgroups, or they could not be removed. */
static void set_kept_aside(struct held *held, struct processes *found)
{
    AUTO_PROCESSES kept = {0};
    keep_take(&held->keep, found, &kept);
    for (size_t i = 0; i < kept.count; i++) {
        if (!processes_contain(&held->kept, kept.items[i].pid))
            processes_add(&held->kept, &kept.items[i]);
        for (size_t j = 0; j < held->cgroups.count && !held->context->dry_run; j++)
            cgroup_evict(held->cgroups.items[j], kept.items[i].pid);
    }
}

static int list_unless_removed(struct held *held)
{
    int result = 0;
    for (size_t i = 0; i < held->cgroups.count && result == 0 && held->alive.count == 0; i++) {
        if (cgroup_remove(held->cgroups.items[i]) < 0)
            result = cgroup_list(held->cgroups.items[i], &held->alive);
        else if (held->removed == i)
            held->removed++;
    }
    return result;
}

/* Brings `alive` up to date. */
static int take_census(struct held *held, const struct resources *known)
{
    const struct release_context *context = held->context;
    AUTO_PROCESSES before = held->alive;
    held->alive = (struct processes){0};
    held->removed = 0;
    struct orphan_search search = {context, held->holding, &held->cgroups, known, &before};
    int result = 0;
    if (!context->tree && !context->contained)
        result = orphan_search_run(&search, &held->alive);
    else if (context->tree && (keep_has_rules(&held->keep) || !tree_is_empty(context->tree)))
        result = tree_list(context->tree, &held->alive);
    set_kept_aside(held, &held->alive);
    if (result < 0 || (context->tree ? !tree_is_empty(context->tree) : !context->contained))
        return result;
    result = list_unless_removed(held);
    set_kept_aside(held, &held->alive);
    return result;
}

/* Nothing says whose daemon served a dead mount, so it is reported and left alone. */
static void doubt_dead_mounts(const struct held *held, struct resources *found)
{
    const char *before = holding_get(held->holding, "fuse_mounts");
    AUTO_TEXTS paths = {0};
    if (before && held->origin == ORIGIN_HERE && fuse_find_dead(before, &paths) < 0)
        resources_add(found, RESOURCE_UNKNOWN, "mount", NULL, NULL)->detail =
            text_copy("cannot list the mounts");
    for (size_t i = 0; i < paths.count; i++) {
        struct resource *resource =
            resources_add(found, RESOURCE_UNKNOWN, "mount", paths.items[i], NULL);
        struct buf remedy = {0};
        buf_add_text(&remedy, geteuid() == 0 ? "umount " : "fusermount -u ");
        quote_shell(&remedy, paths.items[i]);
        resource->remedy = buf_take(&remedy);
        resource->detail = text_copy("this FUSE mount is new, and its daemon is dead");
    }
}

/* In a front that took over, with no cgroup to tell the run's orphans from its own. */
static void doubt_orphans(const struct held *held, struct resources *found)
{
    AUTO_PROCESSES orphans = {0};
    if (held->context->tree && mode_is(held, CONTAIN_SUBREAPER))
        tree_list_doubtful(held->context->tree, &orphans);
    for (size_t i = 0; i < orphans.count; i++)
        add_live(held, found, RESOURCE_UNKNOWN, &orphans.items[i])->detail =
            text_copy("the keeper was killed, and nothing shows whether this orphan is the run's");
}

/* When no process was found: what still keeps the kernel from confirming that none is left. */
static void demand_proof(const struct held *held, struct resources *found)
{
    const struct release_context *context = held->context;
    if (context->tree && !tree_is_empty(context->tree))
        doubt(found, "the kernel still counts a process that cannot be listed");
    for (size_t i = held->removed; i < held->cgroups.count && !context->dry_run; i++) {
        const char *cgroup = held->cgroups.items[i];
        int removed = cgroup_remove(cgroup);
        if (removed < 0) {
            struct resource *resource =
                resources_add(found, RESOURCE_REMAINING, "cgroup", cgroup, NULL);
            resource->detail = text_copy(strerror(-removed));
            resource->routine = true;
        }
    }
    doubt_orphans(held, found);
    doubt_dead_mounts(held, found);
    if (context->tree || context->contained)
        return;
    if (held->hidden)
        doubt(found, "a cgroup of the run cannot be seen from here");
    else if (!mode_is(held, CONTAIN_CGROUP) && !mode_is(held, CONTAIN_PIDNS))
        doubt(found, "the run had no cgroup, so with its keeper gone a process that detached "
                     "cannot be ruled out; once you have checked, forget the run")
            ->remedy = release_command(context, "forget");
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    struct held *held = self;
    if (held->origin == ORIGIN_REBOOTED)
        return LOOK_DONE;
    if (held->origin != ORIGIN_HERE && !held->context->contained) {
        doubt(found, held->origin == ORIGIN_OTHER_HOST
                         ? "the run was on another host; sweep there"
                         : "the run was in another PID namespace; sweep there");
        return LOOK_FAILED;
    }
    int result = take_census(held, known);
    result = result < 0 ? result : held->unseen;
    for (size_t i = 0; i < held->alive.count; i++) {
        const struct process *process = &held->alive.items[i];
        bool refused = process_signal(process, 0) == -EPERM;
        struct resource *resource = add_live(held, found, RESOURCE_REMAINING, process);
        if (refused)
            resource->detail = text_copy("it runs as another user");
        else if (!held->context->dry_run)
            resource->detail = text_copy("it outlived KILL, so it may be stuck in the kernel");
    }
    for (size_t i = 0; i < held->kept.count; i++)
        if (!process_wait(&held->kept.items[i], 0))
            add_live(held, found, RESOURCE_KEPT, &held->kept.items[i]);
    if (result < 0) {
        AUTO_FREE char *why = text_format("cannot list processes: %s", strerror(-result));
        doubt(found, why);
        return LOOK_PARTIAL;
    }
    if (held->alive.count == 0)
        demand_proof(held, found);
    return LOOK_DONE;
}

/* Returns whether any of them could be signalled. */
static bool signal_and_wait(const struct held *held, int signal, usec_t deadline)
{
    AUTO_PROCESSES signalled = {0};
    for (size_t i = 0; i < held->alive.count; i++) {
        const struct process *process = &held->alive.items[i];
        if (process_signal_and_wake(process, signal) != -EPERM)
            processes_add(&signalled, process);
    }
    for (size_t i = 0; i < signalled.count; i++)
        process_wait(&signalled.items[i], deadline);
    return signalled.count > 0;
}

static void remove_all(void *self, struct resource *const *resources, size_t count)
{
    (void)resources;
    (void)count;
    struct held *held = self;
    /* A live tree that is not empty has had its deadline already. */
    if (held->waited || (held->context->tree && !tree_is_empty(held->context->tree)))
        return;
    const struct record *choice = journal_last(held->context->journal, "stop_signal");
    signal_and_wait(held, (int)record_number(choice, "stop_signal", SIGTERM),
                    clock_after(SWEEP_GRACE));

    usec_t deadline = clock_after(TREE_KILL_TIMEOUT);
    const struct resources none = {0};
    for (bool reachable = true; reachable && clock_now() < deadline;) {
        take_census(held, &none);
        if (held->cgroup)
            cgroup_kill(held->cgroup);
        usec_t step = clock_after(5 * TREE_KILL_INTERVAL);
        reachable = signal_and_wait(held, SIGKILL, step);
        if (held->cgroup && !cgroup_wait_empty(held->cgroup, step))
            reachable = true;
    }
    held->waited = clock_now() >= deadline;
}

static char *remedy(void *self, const struct resource *resource)
{
    (void)self;
    if (!resource->id || !text_equal(resource->kind, "process"))
        return NULL;
    return text_format("%skill -KILL %s", geteuid() == 0 ? "" : "sudo ", resource->id);
}

const struct resource_kind processes_kind = {
    .name = "processes",
    .open = open_held,
    .look = look,
    .remove = remove_all,
    .remedy = remedy,
    .close = close_held,
};
