#include "teardown/kinds/docker/buildkit.h"

#include <fcntl.h>
#include <string.h>

#include "bridge/docker/local_socket.h"
#include "helper/base/file.h"
#include "helper/process/process.h"
#include "teardown/journal/origin.h"

#define KIND "build"
#define STEP_ID_LENGTH 25
#define STEP_TIMEOUT (3 * SECOND)

/* The journal's key for when the first wait began. It stands in for the end of a connection whose
 * relay was killed. */
#define CUTOFF "buildkit_cutoff"

/* The id of the step that it is in, or NULL. Its cgroup is .../buildkit/ID, or under systemd
 * SLICE:docker:ID. */
static char *step_of(const struct process *process)
{
    static const char *const parents[] = {"/buildkit/", ":docker:"};
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", process->pid);
    AUTO_BUF cgroups = {0};
    file_read(AT_FDCWD, path, 1 << 16, &cgroups);
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const char *parent = strstr(buf_text(&cgroups), parents[i]);
        if (parent && strcspn(parent + strlen(parents[i]), "/\n") == STEP_ID_LENGTH)
            return text_copy_bytes(parent + strlen(parents[i]), STEP_ID_LENGTH);
    }
    return NULL;
}

/* A step has a PID namespace, so it lasts as long as its first process. */
static bool leads_a_step(const struct processes *all, const struct process *process)
{
    const struct process *parent = processes_find(all, process->parent);
    AUTO_FREE char *step = step_of(process);
    AUTO_FREE char *parents_step = step && parent ? step_of(parent) : NULL;
    return step && !text_equal(step, parents_step);
}

static int64_t cutoff_of(const struct docker_release *release)
{
    return record_number(journal_last(release->context->journal, CUTOFF), CUTOFF,
                         release->builds_awaited ? release->builds_awaited : INT64_MAX);
}

static int64_t end_of(const struct docker_release *release, const char *use)
{
    const struct texts *cuts = &release->ledger.news[RELAY_BUILD_CUT];
    for (size_t i = 0; i < cuts->count; i++) {
        const char *rest = text_after(cuts->items[i], use);
        if (rest && *rest == ' ')
            return strtoll(rest, NULL, 10);
    }
    return cutoff_of(release);
}

static bool began_in_a_cut_build(const struct docker_release *release,
                                 const struct process *process)
{
    const struct texts *uses = &release->ledger.news[RELAY_BUILDKIT];
    for (size_t i = 0; i < uses->count; i++)
        if (process->start >= strtoll(uses->items[i], NULL, 10) &&
            process->start <= end_of(release, uses->items[i]))
            return true;
    return false;
}

/* A build that ran to its end leaves no step, and neither does a restart of the engine's machine.
 */
static bool may_have_steps(const struct docker_release *release)
{
    return release->ledger.news[RELAY_BUILDKIT].count > 0 &&
           !(docker_endpoint_socket(&release->ledger.endpoint) &&
             origin_of(journal_header(release->context->journal)) == ORIGIN_REBOOTED);
}

/* A socket that another program made may lead to any machine. hidepid hides process 1. */
static bool sees_steps(const struct docker_release *release)
{
    pid_t pid = docker_server_pid(&release->ledger.endpoint);
    struct process server;
    struct process first;
    return pid > 0 && process_read(pid, &server) == 0 && process_read(1, &first) == 0 &&
           (text_equal(server.name, "dockerd") || text_equal(server.name, "systemd"));
}

/* Adds the first process of each step that may be the run's. */
static int find_steps(const struct docker_release *release, struct processes *steps)
{
    if (!may_have_steps(release) || !docker_endpoint_socket(&release->ledger.endpoint))
        return 0;
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        if (process->alive && began_in_a_cut_build(release, process) && leads_a_step(&all, process))
            processes_add(steps, process);
    }
    return result;
}

static void write_cutoff(const struct docker_release *release)
{
    AUTO_RECORD record = {0};
    record_add_number(&record, CUTOFF, cutoff_of(release));
    journal_append(release->context->journal, &record, JOURNAL_VOLATILE, NULL);
}

void docker_buildkit_wait(struct docker_release *release)
{
    if (release->builds_awaited || release->context->dry_run)
        return;
    release->builds_awaited = process_clock();
    usec_t deadline = clock_after(STEP_TIMEOUT);
    AUTO_PROCESSES steps = {0};
    find_steps(release, &steps);
    for (size_t i = 0; i < steps.count; i++)
        process_wait(&steps.items[i], deadline);
}

enum look docker_buildkit_survey(struct docker_release *release, struct resources *found)
{
    AUTO_PROCESSES steps = {0};
    int result = find_steps(release, &steps);
    if (result < 0)
        resources_add(found, RESOURCE_UNKNOWN, KIND, NULL, NULL)->detail =
            text_format("cannot list the processes to look for build steps: %s", strerror(-result));
    if (steps.count > 0 && !journal_last(release->context->journal, CUTOFF) &&
        !release->context->dry_run)
        write_cutoff(release);
    for (size_t i = 0; i < steps.count; i++) {
        const struct process *process = &steps.items[i];
        AUTO_FREE char *id = step_of(process);
        if (id && !resources_find(found, KIND, id))
            resources_add(found, RESOURCE_UNKNOWN, KIND, id, process->name)->detail = text_format(
                "a BuildKit step that began during an interrupted build of the run's still runs as "
                "process %d, and nothing shows whose it is; sweep once it has ended",
                process->pid);
    }
    return may_have_steps(release) && !sees_steps(release) ? LOOK_ATTESTED : LOOK_DONE;
}
