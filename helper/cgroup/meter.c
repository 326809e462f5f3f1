#include "helper/cgroup/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/cgroup/delegation.h"
#include "helper/cgroup/remedy.h"

/* How far below its limit a tree can be when a charge fails. */
#define MEMORY_SLACK (1 << 20)

/* Returns the version of cgroups that has the resource. */
static int locate(enum limit_kind resource, const char *birthplace,
                  struct cgroup_location *location, struct error *error)
{
    const struct resource_names *names = &limit_names[resource];
    if ((names->controller_v2 || !birthplace) && cgroup_locate_v1(location, names->controller_v1))
        return 1;
    int result = cgroup_locate(location, error);
    return result < 0 ? result : 2;
}

static int check_writable(const struct cgroup_location *location, struct error *error)
{
    if (faccessat(AT_FDCWD, location->path, W_OK, AT_EACCESS) < 0)
        return error_from_errno(error, "cannot make a cgroup in %s", location->path);
    return 0;
}

/* Both versions count CPU time, and only one of them may be open to this user. */
static int find_location(enum limit_kind resource, const char *birthplace,
                         struct cgroup_location *location, int *version, struct error *error)
{
    *version = locate(resource, birthplace, location, error);
    int result = *version < 0 ? *version : check_writable(location, error);
    if (result < 0 && *version == 1 && !limit_names[resource].controller_v2) {
        cgroup_location_free(location);
        *version = 2;
        result = cgroup_locate(location, error) < 0 ? -ENOENT : check_writable(location, error);
    }
    return result;
}

static int refuse(enum limit_kind resource, int version, struct error *error)
{
    const struct resource_names *names = &limit_names[resource];
    return error_set(error, ENOTSUP, "cannot enforce --%s: %s (%s)", names->option, error->text,
                     remedy_for_limit(names->controller_v2, version));
}

static int check(enum limit_kind resource, int *version, struct error *error)
{
    const char *controller = limit_names[resource].controller_v2;
    AUTO_CGROUP_LOCATION location = {0};
    int result = find_location(resource, NULL, &location, version, error);
    return result == 0 && *version == 2 && controller
               ? delegation_check(&location, controller, error)
               : result;
}

static int claim(enum limit_kind resource, int *version, struct error *error)
{
    if (check(resource, version, error) == 0)
        return 0;
    struct error cause;
    int moved = *version == 2 ? delegation_request(&cause) : 0;
    if (moved < 0)
        error_set(error, ENOTSUP, "%s, and systemd gave no scope: %s", error->text, cause.text);
    return moved > 0 ? check(resource, version, error) : -ENOTSUP;
}

int meter_claim(const struct limits *limits, struct error *error)
{
    for (enum limit_kind resource = 0; resource < LIMIT_COUNT; resource++) {
        int version = 0;
        if (limits_have(limits, resource) && claim(resource, &version, error) != 0)
            return refuse(resource, version, error);
    }
    return 0;
}

const char *meter_try(enum limit_kind resource, struct error *error)
{
    int version = 0;
    return claim(resource, &version, error) == 0
               ? NULL
               : remedy_for_limit(limit_names[resource].controller_v2, version);
}

void meter_pass_down(const struct limits *limits)
{
    for (enum limit_kind resource = 0; resource < LIMIT_COUNT; resource++) {
        const char *controller = limit_names[resource].controller_v2;
        AUTO_CGROUP_LOCATION location = {0};
        if (controller && limits_have(limits, resource) &&
            locate(resource, NULL, &location, NULL) == 2)
            delegation_pass_down(location.path, controller, true, NULL);
    }
}

/* Several resources can share a cgroup. A limit comes before a measurement, so the first decides
 * whether the door is needed. */
static int make_cgroup(struct meter *meter, const struct meter_plan *plan,
                       const struct gauge *gauge, const struct cgroup_location *location,
                       bool is_needed, struct error *error)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (text_equal(meter->gauges[i].path, gauge->path))
            return 0;
    if (text_equal(gauge->path, plan->birthplace))
        return 0;
    if (plan->record(plan->context, gauge->path, location->mount, error) < 0)
        return -EIO;
    if (mkdir(gauge->path, 0755) < 0 && errno != EEXIST)
        return error_from_errno(error, "cannot make the cgroup %s", gauge->path);
    /* A lone thread can move itself without the kernel's lock on every fork of the machine. */
    AUTO_FREE char *entry =
        text_format("%s/%s", gauge->path, gauge->version == 1 ? "tasks" : "cgroup.procs");
    int fd = open(entry, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "cannot open %s", entry);
    if (gauge->version == 2)
        meter->v2_entry = fd;
    meter->cgroup_entries[meter->cgroup_entry_count++] = (struct cgroup_entry){fd, is_needed};
    return 0;
}

static int open_gauge(struct meter *meter, const struct meter_plan *plan, enum limit_kind resource,
                      struct error *error)
{
    const char *controller = limit_names[resource].controller_v2;
    bool is_needed = limits_have(&meter->limits, resource);
    if (!controller && plan->birthplace) {
        meter->gauges[resource] = (struct gauge){text_copy(plan->birthplace), 2};
        return 0;
    }
    AUTO_CGROUP_LOCATION location = {0};
    int version = 0;
    if (find_location(resource, plan->birthplace, &location, &version, error) < 0 ||
        (version == 2 && controller &&
         delegation_pass_down(location.path, controller, is_needed, error) < 0))
        return refuse(resource, version, error);
    AUTO_FREE char *path = text_format("%s/%s", location.path, plan->name);
    if (make_cgroup(meter, plan, &(struct gauge){path, version}, &location, is_needed, error) < 0)
        return refuse(resource, version, error);
    meter->gauges[resource] = (struct gauge){text_copy(path), version};
    return 0;
}

static int set_alarm(struct meter *meter, int cgroup, int version, struct error *error)
{
    if (version == 2) {
        meter->alarm = openat(cgroup, "memory.events", O_RDONLY | O_CLOEXEC);
        meter->alarm_events = POLLPRI;
        return meter->alarm < 0 ? error_from_errno(error, "cannot open memory.events") : 0;
    }
    AUTO_CLOSE int control = openat(cgroup, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    meter->alarm = control < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    meter->alarm_events = POLLIN;
    if (meter->alarm < 0)
        return error_from_errno(error, "cannot watch memory.oom_control");
    AUTO_FREE char *request = text_format("%d %d", meter->alarm, control);
    errno = -file_poke(cgroup, "cgroup.event_control", request);
    return errno ? error_from_errno(error, "cannot watch memory.oom_control") : 0;
}

static int impose(struct meter *meter, enum limit_kind resource, struct error *error)
{
    const struct gauge *gauge = &meter->gauges[resource];
    AUTO_CLOSE int cgroup = open(gauge->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = cgroup < 0
                     ? error_from_errno(error, "cannot open the cgroup %s", gauge->path)
                     : limits_impose(&meter->limits, resource, cgroup, gauge->version, error);
    if (result == 0 && resource == LIMIT_MEMORY)
        result = set_alarm(meter, cgroup, gauge->version, error);
    if (result < 0)
        return error_set(error, -result, "cannot enforce --%s: %s", limit_names[resource].option,
                         error->text);
    return 0;
}

static const enum limit_kind measured[] = {LIMIT_MEMORY, LIMIT_CPU_TIME};

int meter_open(struct meter *meter, const struct meter_plan *plan, struct error *error)
{
    for (enum limit_kind resource = 0; resource < LIMIT_COUNT; resource++)
        if (limits_have(&meter->limits, resource) &&
            (open_gauge(meter, plan, resource, error) < 0 || impose(meter, resource, error) < 0))
            return -ENOTSUP;
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(measured) && plan->measures; i++)
        if (!meter->gauges[measured[i]].path)
            open_gauge(meter, plan, measured[i], &ignored);
    return 0;
}

void meter_find_entrance(struct meter *meter)
{
    for (size_t i = 0; i < LIMIT_COUNT && meter->v2_entry >= 0; i++) {
        if (!meter->gauges[i].path || meter->gauges[i].version != 2)
            continue;
        AUTO_FREE char *entrance = cgroup_entrance(meter->gauges[i].path);
        AUTO_FREE char *entry = TEXT_JOIN(entrance, "/cgroup.procs");
        AUTO_CLOSE int fd = open(entry, O_WRONLY | O_CLOEXEC);
        dup3(fd, meter->v2_entry, O_CLOEXEC);
        return;
    }
}

void meter_find(struct meter *meter, const struct meter_plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(measured); i++) {
        AUTO_CGROUP_LOCATION location = {0};
        int version = 0;
        if (find_location(measured[i], plan->birthplace, &location, &version, NULL) == 0)
            meter->gauges[measured[i]] =
                (struct gauge){text_format("%s/%s", location.path, plan->name), version};
    }
}

void meter_close(struct meter *meter)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        text_replace(&meter->gauges[i].path, NULL);
    while (meter->cgroup_entry_count > 0)
        fd_close(&meter->cgroup_entries[--meter->cgroup_entry_count].fd);
    meter->v2_entry = -1;
    fd_close(&meter->alarm);
}

/* The number after `key` at the start of a line; -1 if there is none. */
static int64_t read_figure(const struct gauge *gauge, const char *file, const char *key)
{
    if (!gauge->path)
        return -1;
    AUTO_FREE char *path = text_format("%s/%s", gauge->path, file);
    AUTO_FREE char *start = text_format("\n%s", key);
    char text[512] = "\n";
    const char *line =
        file_peek(AT_FDCWD, path, text + 1, sizeof text - 1) > 0 ? strstr(text, start) : NULL;
    return line ? strtoll(line + strlen(start), NULL, 10) : -1;
}

/* A cgroup that has counted nothing was never entered. */
usec_t meter_cpu_time(const struct meter *meter)
{
    const struct gauge *gauge = &meter->gauges[LIMIT_CPU_TIME];
    usec_t time = gauge->version == 1 ? read_figure(gauge, "cpuacct.usage", "") / 1000
                                      : read_figure(gauge, "cpu.stat", "usage_usec ");
    return time > 0 ? time : -1;
}

/* Version 2 has had the figure only since Linux 5.19. */
bool meter_has_peak_memory(const struct meter *meter)
{
    const struct gauge *gauge = &meter->gauges[LIMIT_MEMORY];
    return gauge->path && (gauge->version == 1 || read_figure(gauge, "memory.peak", "") >= 0);
}

int64_t meter_peak_memory(const struct meter *meter)
{
    const struct gauge *gauge = &meter->gauges[LIMIT_MEMORY];
    int64_t peak =
        read_figure(gauge, gauge->version == 1 ? "memory.max_usage_in_bytes" : "memory.peak", "");
    return peak > 0 ? peak : -1;
}

/* The alarm also rings for the limit of a cgroup above (version 1) or below (version 2). */
bool meter_ran_out_of_memory(struct meter *meter)
{
    const struct gauge *gauge = &meter->gauges[LIMIT_MEMORY];
    char bytes[512];
    if (meter->alarm < 0)
        return false;
    if (gauge->version == 2)
        return pread(meter->alarm, bytes, sizeof bytes, 0) > 0 &&
               read_figure(gauge, "memory.events.local", "oom ") > 0;
    meter->alarm_has_rung = meter->alarm_has_rung | (read(meter->alarm, bytes, sizeof bytes) > 0);
    return meter->alarm_has_rung && meter_peak_memory(meter) + MEMORY_SLACK > meter->limits.memory;
}

/* The count can include forks that a cgroup above refused. Before Linux 6.1 there is no peak to
 * tell them apart. */
bool meter_ran_out_of_pids(const struct meter *meter)
{
    const struct gauge *gauge = &meter->gauges[LIMIT_PIDS];
    if (read_figure(gauge, "pids.events", "max ") <= 0)
        return false;
    int64_t peak = read_figure(gauge, "pids.peak", "");
    return peak < 0 || peak >= meter->limits.pids;
}
