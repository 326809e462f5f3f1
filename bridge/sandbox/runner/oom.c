#include "bridge/sandbox/runner/oom.h"

#include <fcntl.h>
#include <string.h>

#include "helper/base/file.h"

#define COUNTER "\noom_kill "

static const struct {
    const char *membership; /* what comes before the path in /proc/self/cgroup */
    const char *mount;
    const char *file;
} versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.oom_control"},
    {"0::", "/sys/fs/cgroup", "memory.events"},
};

static int64_t read_counter(size_t version, const char *cgroup, size_t length)
{
    char text[512];
    AUTO_FREE char *path = text_format("%s%.*s/%s", versions[version].mount, (int)length, cgroup,
                                       versions[version].file);
    const char *line =
        file_peek(AT_FDCWD, path, text, sizeof text) > 0 ? strstr(text, COUNTER) : NULL;
    return line ? strtoll(line + strlen(COUNTER), NULL, 10) : -1;
}

int64_t oom_count(void)
{
    char text[4096];
    if (file_peek(AT_FDCWD, "/proc/self/cgroup", text, sizeof text) <= 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const char *line = strstr(text, versions[i].membership);
        if (!line)
            continue;
        const char *cgroup = line + strlen(versions[i].membership);
        int64_t count = read_counter(i, cgroup, strcspn(cgroup, "\n"));
        /* A container may have its own cgroup mounted as the root. */
        return count >= 0 ? count : read_counter(i, "", 0);
    }
    return -1;
}
