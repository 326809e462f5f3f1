#include "supervisor/run/contain.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/cgroup/cgroup.h"
#include "helper/cgroup/remedy.h"
#include "helper/process/namespace.h"
#include "supervisor/run/metering.h"
#include "teardown/kinds/processes/processes.h"

static int use_mode(struct run *run, enum containment mode, const char *mount, struct error *error)
{
    run->shared->containment = mode;
    return processes_record_mode(&run->journal, mode, mount ? run->cgroup : NULL, mount, error);
}

/* Returns the cgroup's descriptor. */
static int use_cgroup(struct run *run, struct error *error)
{
    if (run->cgroup) {
        AUTO_FREE char *entrance = cgroup_entrance(run->cgroup);
        int fd = open(entrance, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return fd < 0 ? error_from_errno(error, "cannot open the cgroup %s", run->cgroup) : fd;
    }
    AUTO_CGROUP_LOCATION place = {0};
    int result = cgroup_locate(&place, error);
    if (result == 0) {
        run->cgroup = TEXT_JOIN(place.path, "/custody-", run->journal.run);
        result = use_mode(run, CONTAIN_CGROUP, place.mount, error);
    }
    return result < 0 ? result : cgroup_create(run->cgroup, error);
}

static enum spawn_result start_metered(struct run *run, struct spawn *spawn, struct error *error)
{
    return metering_prepare(run, spawn, error) < 0 ? SPAWN_SETUP_FAILED : spawn_start(spawn, error);
}

static enum spawn_result start_in_cgroup(struct run *run, struct spawn *spawn, struct error *error)
{
    AUTO_CLOSE int cgroup = use_cgroup(run, error);
    spawn->cgroup = cgroup;
    enum spawn_result result = cgroup < 0 ? SPAWN_NO_CGROUP : start_metered(run, spawn, error);
    spawn->cgroup = -1;
    return result;
}

struct start {
    struct run *run;
    const struct spawn *spawn;
    struct child *child;
    int64_t began;
};

static int record_holder(void *context, pid_t holder, struct error *error)
{
    const struct start *start = context;
    return processes_record(&start->run->journal, ROLE_HOLDER, holder, start->began, error);
}

/* The holder keeps the entry open, without its lock, for a run inside this one to find. */
static int enter_namespace(void *context, struct error *error)
{
    const struct start *start = context;
    struct run *run = start->run;
    AUTO_FREE char *entry = text_format("/proc/self/fd/%d", run->journal.fd);
    struct namespace_plan plan = {
        .lifeline = run->lifeline[0],
        .kept_fd = open(entry, O_RDONLY | O_CLOEXEC),
        .holder = &start->child->holder,
        .command = &start->child->pid,
        .record = record_holder,
        .context = context,
    };
    return namespace_enter(&plan, error);
}

/* Opening /dev/stderr opens the pipe anew, which only its owner may do. */
static int confine(void *context, struct error *error)
{
    const struct start *start = context;
    const struct privileges *privileges = &start->run->privileges;
    if (attachments_confine(start->run, error) < 0)
        return -EPERM;
    for (size_t i = 0; i < start->spawn->placed_count && privileges->changes_user; i++)
        if (fchown(start->spawn->placed[i].target, privileges->user, privileges->group) < 0)
            break;
    return privileges_any(privileges) ? privileges_apply(privileges, error) : 0;
}

static enum spawn_result start_under(struct run *run, enum containment mode, struct spawn *spawn,
                                     struct error *error)
{
    if (mode == CONTAIN_AUTO || mode == CONTAIN_CGROUP) {
        enum spawn_result result = start_in_cgroup(run, spawn, error);
        if (result != SPAWN_NO_CGROUP)
            return result;
        if (mode == CONTAIN_CGROUP) {
            error_set(error, EPERM, "--contain cgroup: %s (%s, or use --contain auto)", error->text,
                      remedy_for_cgroup());
            return SPAWN_SETUP_FAILED;
        }
        mode = CONTAIN_SUBREAPER;
    }
    if (run->shared->containment != mode && use_mode(run, mode, NULL, error) < 0)
        return SPAWN_SETUP_FAILED;
    spawn->enter = mode == CONTAIN_PIDNS ? enter_namespace : NULL;
    return start_metered(run, spawn, error);
}

static ino_t input_of(const struct spawn *spawn)
{
    int input = STDIN_FILENO;
    for (size_t i = 0; i < spawn->placed_count; i++)
        input = spawn->placed[i].target == STDIN_FILENO ? spawn->placed[i].source : input;
    struct stat status;
    return fstat(input, &status) == 0 ? status.st_ino : 0;
}

enum spawn_result contain_start(struct run *run, struct spawn *spawn, struct child *child,
                                struct error *error)
{
    enum containment mode = run->shared->containment;
    struct start start = {run, spawn, child, process_clock()};
    spawn->context = &start;
    /* A spawn with nothing to confine is faster. */
    spawn->confine =
        privileges_any(&run->privileges) || attachments_may_confine(run) ? confine : NULL;
    spawn->namespaces = run->namespaces;
    spawn->pid = &child->pid;
    spawn->tag = process_tag_of_run(run->journal.run);
    child->start = start.began;
    child->input = input_of(spawn);
    enum spawn_result result =
        start_under(run, mode == CONTAIN_AUTO ? (enum containment)run->options->containment : mode,
                    spawn, error);
    spawn->context = NULL;
    if (result == SPAWN_STARTED)
        processes_record(&run->journal, ROLE_LEADER, child->pid, start.began, NULL);
    contain_describe_tree(run);
    return result;
}

void contain_describe_tree(struct run *run)
{
    const struct shared_state *shared = run->shared;
    if (!run->cgroup && shared->containment == CONTAIN_CGROUP) {
        journal_read(&run->journal);
        run->cgroup = text_copy(record_get(journal_last(&run->journal, "cgroup"), "cgroup"));
    }
    run->tree.cgroup = shared->containment == CONTAIN_CGROUP ? run->cgroup : NULL;
    if (run->took_over)
        run->tree.spared = shared->companion.pid;
    run->tree.since = run->took_over && run->tree_tag ? shared->keeper_start : 0;
    run->tree.run = run->journal.run;
    run->tree.leader = shared->command.pid;
    run->tree.keep = (struct keep){&run->options->kept_processes,
                                   {shared->command.pid, shared->exec_command.pid},
                                   shared->keeper_start,
                                   getpid()};
    run->tree.holders[0] = shared->command.holder;
    run->tree.holders[1] = shared->exec_command.holder;
}
