#include "supervisor/run/owner.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define LOOK_INTERVAL (100 * MILLISECOND)

/* A child is in its parent's session unless it leads its own. If not, it has been adopted. */
static bool was_orphaned(pid_t parent)
{
    pid_t session = getsid(0);
    return getppid() != parent || (session != getpid() && session != getsid(parent));
}

int owner_find(struct owner *owner, const char *choice, struct error *error)
{
    bool is_parent = text_equal(choice, "parent");
    int64_t pid = getppid();
    if (!is_parent && !parse_number(choice, 1, INT_MAX, &pid))
        return error_set(error, EINVAL, "--owner needs a pid or 'parent', not '%s'", choice);
    if (pid == 0)
        return error_set(error, EINVAL, "--owner parent: it is outside this PID namespace");
    if (pid == getpid())
        return error_set(error, EINVAL, "--owner %s is custody itself", choice);

    int result = process_read((pid_t)pid, &owner->process);
    if (result < 0 && result != -ESRCH)
        return error_set(error, -result, "cannot watch --owner %s: %s", choice, strerror(-result));
    int fd = result < 0 ? result : process_watch(&owner->process);
    owner->fd = fd < 0 ? -1 : fd;
    if (fd == -ESRCH || !owner->process.alive || (is_parent && was_orphaned((pid_t)pid)))
        return error_set(error, ESRCH, "--owner %s is not running, so nothing was started", choice);
    return 0;
}

usec_t owner_next_look(const struct owner *owner)
{
    return owner->process.pid && owner->fd < 0 ? clock_after(LOOK_INTERVAL) : NEVER;
}

bool owner_has_ended(struct owner *owner)
{
    if (!owner->process.pid || !process_wait(&owner->process, 0))
        return false;
    fd_close(&owner->fd);
    owner->process.pid = 0;
    return true;
}
