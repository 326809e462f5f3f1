#include "teardown/kinds/docker/buildkit.h"

#include <fcntl.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/process/process.h"

#define STEP_ID_LENGTH 25

/* A step that outlasts this has not been cancelled, so it has a client outside the run. */
#define STEP_TIMEOUT (3 * SECOND)

/* Its cgroup is .../buildkit/ID, or under systemd SLICE:docker:ID. */
static bool is_in_step(const struct process *process)
{
    static const char *const parents[] = {"/buildkit/", ":docker:"};
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", process->pid);
    AUTO_BUF cgroups = {0};
    file_read(AT_FDCWD, path, 1 << 16, &cgroups);
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const char *parent = strstr(buf_text(&cgroups), parents[i]);
        if (parent && strcspn(parent + strlen(parents[i]), "/\n") == STEP_ID_LENGTH)
            return true;
    }
    return false;
}

void docker_buildkit_wait(struct docker_release *release)
{
    const struct texts *uses = &release->ledger.news[RELAY_BUILDKIT];
    if (uses->count == 0 || release->builds_awaited || release->context->dry_run ||
        !docker_endpoint_socket(&release->ledger.endpoint))
        return;
    release->builds_awaited = true;
    int64_t first_use = strtoll(uses->items[0], NULL, 10);
    usec_t deadline = clock_after(STEP_TIMEOUT);
    AUTO_PROCESSES all = {0};
    processes_scan(&all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].start >= first_use && is_in_step(&all.items[i]))
            process_wait(&all.items[i], deadline);
}
