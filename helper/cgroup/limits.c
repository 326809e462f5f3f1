#include "helper/cgroup/limits.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "helper/base/buf.h"
#include "helper/base/file.h"
#include "helper/base/memory.h"

#define CPU_PERIOD 100000
#define FEWEST_CPUS 0.01
#define MOST_CPUS 8192
#define MOST_PIDS 4194304
#define LEAST_MEMORY (1 << 20)

const struct resource_names limit_names[] = {
    [LIMIT_MEMORY] = {"memory", "memory", "memory", "memory"},
    [LIMIT_PIDS] = {"pids", "pids", "pids", "pids"},
    [LIMIT_CPUS] = {"cpus", "cpus", "cpu", "cpu"},
    [LIMIT_CPUSET] = {"cpuset", "cpuset", "cpuset", "cpuset"},
    [LIMIT_CPU_TIME] = {"cpu-time", "cpu_time", "cpuacct", NULL},
};

bool limits_have(const struct limits *limits, enum limit_kind resource)
{
    const bool given[LIMIT_COUNT] = {limits->memory > 0, limits->pids > 0, limits->cpus != NULL,
                                     limits->cpuset != NULL, limits->cpu_time > 0};
    return given[resource];
}

bool limits_need_controller(const struct limits *limits)
{
    for (enum limit_kind resource = 0; resource < LIMIT_COUNT; resource++)
        if (limits_have(limits, resource) && limit_names[resource].controller_v2)
            return true;
    return false;
}

struct cpus {
    bool has[MOST_CPUS];
};

static bool read_cpu(const char **at, long *cpu)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**at))
        return false;
    *cpu = strtol(*at, &end, 10);
    *at = end;
    return *cpu < MOST_CPUS;
}

/* "0-3,8" */
static bool read_cpus(const char *at, struct cpus *cpus)
{
    for (long first = 0, last = 0; read_cpu(&at, &first); at++) {
        last = first;
        if (*at == '-' && (at++, !read_cpu(&at, &last) || last < first))
            return false;
        memset(cpus->has + first, true, (size_t)(last - first + 1));
        if (*at != ',')
            return *at == '\0';
    }
    return false;
}

int limits_check(const struct limits *limits, struct error *error)
{
    char *end = NULL;
    const char *cpus = limits->cpus;
    if (cpus && (strspn(cpus, "0123456789.") != strlen(cpus) || strtod(cpus, &end) <= 0 || *end))
        return error_set(error, EINVAL, "--cpus needs a number such as 2 or 0.5, not '%s'", cpus);
    AUTO_FREE struct cpus *listed = limits->cpuset ? memory_new(sizeof *listed) : NULL;
    if (listed && !read_cpus(limits->cpuset, listed))
        return error_set(error, EINVAL, "--cpuset needs a list of CPUs such as 0-3,8, not '%s'",
                         limits->cpuset);
    return 0;
}

static int put_text(int cgroup, const char *file, const char *text, struct error *error)
{
    int result = file_poke(cgroup, file, text);
    if (result < 0)
        return error_set(error, -result, "cannot set %s to %s: %s", file, text, strerror(-result));
    return 0;
}

static int put_number(int cgroup, const char *file, int64_t number, struct error *error)
{
    AUTO_FREE char *text = text_format("%lld", (long long)number);
    return put_text(cgroup, file, text, error);
}

/* Swap would make the limit a slowdown. A kernel that does not count it has no file for it. */
static int limit_memory(int64_t bytes, int cgroup, int version, struct error *error)
{
    if (bytes < LEAST_MEMORY)
        return error_set(error, EINVAL, "no program starts in under 1M (a bare number is bytes)");
    int result =
        put_number(cgroup, version == 1 ? "memory.limit_in_bytes" : "memory.max", bytes, error);
    if (result == 0 && version == 2)
        put_number(cgroup, "memory.swap.max", 0, NULL);
    if (result == 0 && version == 1) {
        put_number(cgroup, "memory.memsw.limit_in_bytes", bytes, NULL);
        put_number(cgroup, "memory.swappiness", 0, NULL);
        /* It is inherited, and with the killer off the tree would only stall. */
        put_number(cgroup, "memory.oom_control", 0, NULL);
    }
    return result;
}

static int limit_cpus(double cpus, int cgroup, int version, struct error *error)
{
    if (cpus < FEWEST_CPUS || cpus > MOST_CPUS)
        return error_set(error, EINVAL, "it must be from %g to %d", FEWEST_CPUS, MOST_CPUS);
    long long quota = (long long)(cpus * CPU_PERIOD + 0.5);
    AUTO_FREE char *both = text_format("%lld %d", quota, CPU_PERIOD);
    if (version == 2)
        return put_text(cgroup, "cpu.max", both, error);
    int result = put_number(cgroup, "cpu.cfs_period_us", CPU_PERIOD, error);
    return result < 0 ? result : put_number(cgroup, "cpu.cfs_quota_us", quota, error);
}

static void peek_line(int cgroup, const char *file, char *text, size_t size)
{
    file_peek(cgroup, file, text, size);
    text[strcspn(text, "\n")] = '\0';
}

/* Version 2 takes CPUs that it cannot give, and gives others. */
static int limit_cpuset(const char *list, int cgroup, int version, struct error *error)
{
    char text[4096] = "";
    struct cpus asked = {0};
    struct cpus there = {0};
    peek_line(cgroup, version == 1 ? "../cpuset.effective_cpus" : "cpuset.cpus.effective", text,
              sizeof text);
    read_cpus(text, &there);
    read_cpus(list, &asked);
    for (size_t i = 0; i < MOST_CPUS; i++)
        if (asked.has[i] && !there.has[i])
            return error_set(error, EINVAL, "CPU %zu is not among those to be had here (%s)", i,
                             text);
    if (version == 1) {
        peek_line(cgroup, "../cpuset.effective_mems", text, sizeof text);
        if (put_text(cgroup, "cpuset.mems", text, error) < 0)
            return -EINVAL;
    }
    return put_text(cgroup, "cpuset.cpus", list, error);
}

int limits_impose(const struct limits *limits, enum limit_kind resource, int cgroup, int version,
                  struct error *error)
{
    switch (resource) {
    case LIMIT_MEMORY:
        return limit_memory(limits->memory, cgroup, version, error);
    case LIMIT_PIDS:
        return put_number(cgroup, "pids.max", limits->pids < MOST_PIDS ? limits->pids : MOST_PIDS,
                          error);
    case LIMIT_CPUS:
        return limit_cpus(strtod(limits->cpus, NULL), cgroup, version, error);
    case LIMIT_CPUSET:
        return limit_cpuset(limits->cpuset, cgroup, version, error);
    default:
        return 0;
    }
}
