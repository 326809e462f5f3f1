#include "helper/cgroup/remedy.h"

#include <string.h>
#include <unistd.h>

#include "helper/base/texts.h"
#include "helper/cgroup/delegation.h"
#include "helper/cgroup/unit.h"

#define ROOT_SCOPE "start it as `systemd-run --scope -p Delegate=yes custody ...`"
#define USER_SCOPE "start it as `systemd-run --user --scope -p Delegate=yes custody ...`"

static bool is_in_container(void)
{
    return !systemd_is_running() &&
           (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
            getenv("container") || getenv("KUBERNETES_SERVICE_HOST"));
}

static bool has_manager(void)
{
    AUTO_FREE char *bus = systemd_bus_path();
    return access(bus, F_OK) == 0;
}

const char *remedy_for_cgroup(void)
{
    if (getenv("SLURM_JOB_ID"))
        return "a Slurm job gets no cgroup of its own, so use --contain subreaper";
    if (is_in_container())
        return geteuid() == 0 ? "start the container with --privileged"
                              : "start the container with --privileged and --user 0";
    if (geteuid() == 0)
        return systemd_is_running()
                   ? "mount cgroup v2 for writing, or set ProtectControlGroups=no in the service"
                   : "mount cgroup v2 for writing, at /sys/fs/cgroup";
    if (!systemd_is_running())
        return "run as root";
    return has_manager() ? USER_SCOPE : "set Delegate=yes in the service, or run as root";
}

static bool is_in_run(const struct cgroup_location *location)
{
    const char *name = location->path ? strrchr(location->path, '/') : NULL;
    return name && text_after(name, "/custody-") && !strchr(name, '.');
}

/* A user's manager has only the controllers that the system's has given it. */
static bool is_withheld(const char *controller, const struct unit *unit)
{
    return controller && unit->user_slice && unit->is_delegated &&
           !delegation_offers(unit->path, controller);
}

static const char *remedy_under_systemd(const char *controller,
                                        const struct cgroup_location *location)
{
    AUTO_UNIT unit = unit_find(location);
    if (geteuid() == 0)
        return access(location->path, W_OK) == 0 ? ROOT_SCOPE : remedy_for_cgroup();
    if (!has_manager())
        return "this user has no systemd manager on a bus: have root install dbus-user-session "
               "and run `loginctl enable-linger USER`";
    if (is_withheld(controller, &unit))
        return "have root add that controller to Delegate= with `systemctl edit user@.service`, "
               "and restart that service";
    return USER_SCOPE;
}

const char *remedy_for_limit(const char *controller, int version)
{
    AUTO_CGROUP_LOCATION location = {0};
    cgroup_locate(&location, NULL);
    if (getenv("SLURM_JOB_ID"))
        return "in a Slurm job, ask Slurm for the limit instead, as with `sbatch --mem` or "
               "`--cpus-per-task`";
    if (version == 2 && is_in_run(&location))
        return "this is inside another run, so give that run the limit instead";
    if (is_in_container())
        return "give the container the limit instead, as with `docker run --memory`";
    if (version == 1)
        return geteuid() == 0 ? "mount that cgroup v1 hierarchy for writing"
                              : "this machine has cgroup v1, where that takes root, or a cgroup of "
                                "your own such as `cgcreate -a` makes";
    if (location.path && systemd_is_running())
        return remedy_under_systemd(controller, &location);
    return "start custody alone in a cgroup that it may write to, and that has the controller";
}
