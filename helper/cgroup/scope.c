#include "helper/cgroup/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/library.h"
#include "helper/base/texts.h"
#include "helper/cgroup/unit_watch.h"

#define SYSTEMD_TIMEOUT (25 * SECOND)
#define MOVE_STEP (2 * MILLISECOND)
#define UNLIMITED UINT64_MAX
#define SCOPE_PREFIX "custody-"

/* The little of sd-bus that is used is declared here, so that building needs no header for it. */
struct sd_bus;
struct sd_bus_error {
    const char *name;
    const char *message;
    int need_free;
};

static struct {
    int (*create)(struct sd_bus **bus);
    int (*set_address)(struct sd_bus *bus, const char *address);
    int (*set_client)(struct sd_bus *bus, int is_client);
    int (*start)(struct sd_bus *bus);
    int (*is_ready)(struct sd_bus *bus);
    int (*process)(struct sd_bus *bus, void *message);
    int (*wait)(struct sd_bus *bus, uint64_t timeout);
    int (*call)(struct sd_bus *bus, const char *destination, const char *path,
                const char *interface, const char *member, struct sd_bus_error *error, void *reply,
                const char *types, ...);
    void (*free_error)(struct sd_bus_error *error);
    struct sd_bus *(*unref)(struct sd_bus *bus);
    void (*close)(struct sd_bus *bus);
} sd_bus;

static int load(struct error *error)
{
    static const char *const sonames[] = {"libsystemd.so.0", NULL};
    static const struct library_symbol symbols[] = {
        {"sd_bus_new", &sd_bus.create},
        {"sd_bus_set_address", &sd_bus.set_address},
        {"sd_bus_set_bus_client", &sd_bus.set_client},
        {"sd_bus_start", &sd_bus.start},
        {"sd_bus_is_ready", &sd_bus.is_ready},
        {"sd_bus_process", &sd_bus.process},
        {"sd_bus_wait", &sd_bus.wait},
        {"sd_bus_call_method", &sd_bus.call},
        {"sd_bus_error_free", &sd_bus.free_error},
        {"sd_bus_unref", &sd_bus.unref},
        {"sd_bus_close", &sd_bus.close},
    };
    return library_load(sonames, symbols, COUNT_OF(symbols), error);
}

/* The address in the environment is not used: it may be a bus that systemd is not on. */
static int connect_to_bus(struct sd_bus *bus, struct error *error)
{
    AUTO_FREE char *path = systemd_bus_path();
    AUTO_FREE char *address = TEXT_JOIN("unix:path=", path);
    usec_t deadline = clock_after(SYSTEMD_TIMEOUT);
    int result = sd_bus.set_address(bus, address);
    result = result < 0 ? result : sd_bus.set_client(bus, true);
    result = result < 0 ? result : sd_bus.start(bus);
    while (result >= 0 && sd_bus.is_ready(bus) <= 0) {
        usec_t left = deadline - clock_now();
        result = left > 0 ? sd_bus.process(bus, NULL) : -ETIMEDOUT;
        result = result == 0 ? sd_bus.wait(bus, (uint64_t)left) : result;
    }
    if (result < 0)
        return error_set(error, -result, "cannot connect to %s: %s", path, strerror(-result));
    return 0;
}

static uint64_t read_limit(const struct unit *unit, const char *file)
{
    AUTO_FREE char *path = TEXT_JOIN(unit->path, "/", file);
    char text[64] = "";
    char *rest = NULL;
    file_peek(AT_FDCWD, path, text, sizeof text);
    uint64_t limit = strtoull(text, &rest, 10);
    if (rest == text)
        return UNLIMITED;
    /* cpu.max has a period too, and systemd wants the quota for a second. */
    uint64_t period = strtoull(rest, NULL, 10);
    return period ? limit * SECOND / period : limit;
}

static const char *slice_for(const struct unit *unit)
{
    if (geteuid() == 0)
        return unit->system_slice ? unit->system_slice : "system.slice";
    return unit->user_slice ? unit->user_slice : "app.slice";
}

/* The pid 0 means the sender, which is right in any PID namespace. */
static int request(struct sd_bus *bus, const char *name, const struct unit *unit,
                   struct error *error)
{
    struct sd_bus_error refusal = {0};
    /* clang-format off */
    int result = sd_bus.call(
        bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", "StartTransientUnit", &refusal, NULL,
        "ssa(sv)a(sa(sv))", name, "fail", 10,
        "Description", "s", "custody",
        "PIDs", "au", 1, 0,
        "Delegate", "b", true,
        "CollectMode", "s", "inactive-or-failed",
        "Slice", "s", slice_for(unit),
        "MemoryMax", "t", read_limit(unit, "memory.max"),
        "MemoryHigh", "t", read_limit(unit, "memory.high"),
        "MemorySwapMax", "t", read_limit(unit, "memory.swap.max"),
        "TasksMax", "t", read_limit(unit, "pids.max"),
        "CPUQuotaPerSecUSec", "t", read_limit(unit, "cpu.max"),
        0);
    /* clang-format on */
    if (result < 0)
        error_set(error, -result, "%s", refusal.message ? refusal.message : strerror(-result));
    sd_bus.free_error(&refusal);
    return result < 0 ? result : 0;
}

/* The move can come after the reply. */
static int await_move(const char *name, struct error *error)
{
    cgroup_forget_membership();
    for (usec_t deadline = clock_after(SYSTEMD_TIMEOUT); clock_now() < deadline;) {
        AUTO_CGROUP_LOCATION location = {0};
        if (cgroup_locate(&location, NULL) == 0 &&
            text_equal(strrchr(location.path, '/') + 1, name))
            return 0;
        clock_pause(MOVE_STEP);
    }
    return error_set(error, ETIMEDOUT, "it did not move custody into %s in %d seconds", name,
                     (int)(SYSTEMD_TIMEOUT / SECOND));
}

static int move(struct sd_bus *bus, const struct unit *unit, struct error *error)
{
    AUTO_FREE char *name =
        text_format(SCOPE_PREFIX "%d-%" PRIx64 ".scope", getpid(), (uint64_t)clock_now());
    /* A move to another cpuset forgets the affinity. */
    cpu_set_t cpus;
    bool knows_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    if (connect_to_bus(bus, error) < 0 || unit_watch_start(unit->path, error) < 0 ||
        request(bus, name, unit, error) < 0 || await_move(name, error) < 0) {
        unit_watch_stop();
        return -ENOTSUP;
    }
    if (knows_cpus)
        sched_setaffinity(0, sizeof cpus, &cpus);
    return 0;
}

static int ask(const struct unit *unit, struct error *error)
{
    struct sd_bus *bus = NULL;
    if (load(error) < 0)
        return -ELIBACC;
    if (sd_bus.create(&bus) < 0)
        return error_set(error, ENOMEM, "libsystemd is out of memory");
    int result = move(bus, unit, error);
    sd_bus.close(bus);
    sd_bus.unref(bus);
    return result;
}

int scope_enter(const struct unit *unit, struct error *error)
{
    static bool has_asked;
    static struct error failure;
    if (!has_asked)
        ask(unit, &failure);
    has_asked = true;
    return failure.code ? error_set(error, failure.code, "%s", failure.text) : 0;
}

/* A second scope would have no more than the first. */
bool scope_may_leave(const struct cgroup_location *location, const struct unit *unit)
{
    return text_equal(unit->path, location->path) && !getenv("SLURM_JOB_ID") &&
           !text_after(strrchr(unit->path, '/') + 1, SCOPE_PREFIX);
}
