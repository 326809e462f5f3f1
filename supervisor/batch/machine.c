#include "supervisor/batch/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

#define CPUS "/sys/devices/system/cpu/"

/* Puts what follows `key` and a separator on the first line that begins with it; or null. */
static void put_field(struct json_writer *writer, const char *name, const char *path,
                      const char *key)
{
    char text[8192] = "\n";
    file_peek(AT_FDCWD, path, text + 1, sizeof text - 1);
    AUTO_FREE char *start = text_format("\n%s", key);
    char *value = strstr(text, start);
    if (value) {
        value += strlen(start);
        value += strspn(value, " \t:=\"");
        value[strcspn(value, "\n\"")] = '\0';
    }
    json_put_text(writer, name, value && *value ? value : NULL);
}

void machine_describe(struct json_writer *writer)
{
    struct utsname system = {0};
    struct sysinfo sizes = {0};
    cpu_set_t usable = {0};
    uname(&system);
    sysinfo(&sizes);
    sched_getaffinity(0, sizeof usable, &usable);
    json_begin_object(writer, NULL);
    json_put_text(writer, "host", system.nodename);
    put_field(writer, "system", "/etc/os-release", "PRETTY_NAME");
    json_put_text(writer, "kernel", system.release);
    json_put_text(writer, "architecture", system.machine);
    put_field(writer, "cpu_model", "/proc/cpuinfo", "model name");
    json_put_integer(writer, "cpus", get_nprocs());
    json_put_integer(writer, "usable_cpus", CPU_COUNT(&usable));
    put_field(writer, "governor", CPUS "cpu0/cpufreq/scaling_governor", "");
    put_field(writer, "smt", CPUS "smt/control", "");
    json_put_integer(writer, "memory_bytes", (int64_t)sizes.totalram * sizes.mem_unit);
    json_put_integer(writer, "swap_bytes", (int64_t)sizes.totalswap * sizes.mem_unit);
    AUTO_FREE char *load = text_format("%.2f", (double)sizes.loads[0] / (1 << SI_LOAD_SHIFT));
    json_put_raw(writer, "load_at_start", load);
    json_put_integer(writer, "started", time(NULL));
    json_put_text(writer, "custody", CUSTODY_VERSION);
    json_end_object(writer);
}

/* A number that the threads of one core share: the first of them. */
static long core_of(int cpu)
{
    char text[32];
    AUTO_FREE char *path = text_format(CPUS "cpu%d/topology/thread_siblings_list", cpu);
    return file_peek(AT_FDCWD, path, text, sizeof text) > 0 ? strtol(text, NULL, 10) : cpu;
}

/* Numbers each usable CPU by its core, or else by itself, from 0. Returns how many numbers there
 * are. */
static size_t number_units(const cpu_set_t *usable, bool by_core, size_t *units)
{
    long cores[CPU_SETSIZE];
    size_t count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, usable))
            continue;
        cores[count] = by_core ? core_of(cpu) : cpu;
        for (units[cpu] = 0; cores[units[cpu]] != cores[count];)
            units[cpu]++;
        count += units[cpu] == count;
    }
    return count;
}

int machine_divide(cpu_set_t *sets, size_t count, struct error *error)
{
    cpu_set_t usable;
    size_t units[CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof usable, &usable) < 0)
        return error_from_errno(error, "--pin cannot tell which CPUs there are");
    size_t each = number_units(&usable, true, units) / count;
    if (each == 0)
        each = number_units(&usable, false, units) / count;
    if (each == 0)
        return error_set(error, EINVAL, "--pin needs a CPU for each of %zu jobs, and there are %d",
                         count, CPU_COUNT(&usable));
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &usable) && units[cpu] / each < count)
            CPU_SET(cpu, &sets[units[cpu] / each]);
    return 0;
}

const char *machine_host(void)
{
    static struct utsname system;
    if (!system.nodename[0])
        uname(&system);
    return system.nodename;
}

const char *machine_slurm_job(void)
{
    static char job[48];
    const char *id = getenv("SLURM_JOB_ID");
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    if (!id || !*id)
        return NULL;
    snprintf(job, sizeof job, "%.20s/%.20s", id, restarts ? restarts : "0");
    return job;
}
