#include "teardown/kinds/docker/buildkit.h"

#include <fcntl.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/process/process.h"
#include "teardown/journal/origin.h"

#define KIND "build"
#define STEP_ID_LENGTH 25
#define STEP_TIMEOUT (3 * SECOND)

/* The journal's key for when the first wait began. A later step is not the run's. */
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

/* Adds the first process of each step that may be the run's. */
static int find_steps(const struct docker_release *release, struct processes *steps)
{
    const struct texts *uses = &release->ledger.news[RELAY_BUILDKIT];
    if (uses->count == 0 || !docker_endpoint_socket(&release->ledger.endpoint) ||
        origin_of(journal_header(release->context->journal)) == ORIGIN_REBOOTED)
        return 0;
    int64_t earliest = strtoll(uses->items[0], NULL, 10);
    int64_t latest = cutoff_of(release);
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        if (process->alive && process->start >= earliest && process->start <= latest &&
            leads_a_step(&all, process))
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

void docker_buildkit_survey(struct docker_release *release, struct resources *found)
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
                "a BuildKit step that began after the run's first build still runs as process %d, "
                "and nothing shows whose it is; sweep once it has ended",
                process->pid);
    }
}
