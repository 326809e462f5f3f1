/* The run's processes. A live release has its tree already cleared, and only checks it; a sweep has
 * no tree, and works from the cgroup, the PID namespace or what it can identify. */
#pragma once

#include "helper/process/containment.h"
#include "helper/process/process.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind processes_kind;

/* Before anything starts: how the tree will be held. `cgroup` and the `mount` of its hierarchy are
 * NULL unless the mode is CONTAIN_CGROUP. A later call overrides the mode. */
int processes_record_mode(struct journal *journal, enum containment mode, const char *cgroup,
                          const char *mount, struct error *error);

/* The same for a cgroup that only measures or limits them. */
int processes_record_meter(struct journal *journal, const char *cgroup, const char *mount,
                           struct error *error);

enum process_role {
    ROLE_LEADER, /* a command that custody started */
    ROLE_HOLDER, /* the first process of a PID namespace */
};

/* `before` is as for process_start_of_child(). */
int processes_record(struct journal *journal, enum process_role role, pid_t pid, int64_t before,
                     struct error *error);

/* Before anything starts: what differs from the defaults in how a sweep is to end the processes. */
int processes_record_choices(struct journal *journal, int stop_signal, const struct texts *kept,
                             struct error *error);

/* Adds a process to a list of resources. `evidence` may be NULL. */
struct resource *processes_add_resource(struct resources *resources, enum resource_state state,
                                        const struct process *process,
                                        const struct evidence *evidence);
