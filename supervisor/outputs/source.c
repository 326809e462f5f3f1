#include "supervisor/outputs/source.h"

#include <errno.h>
#include <fcntl.h>

#include "helper/base/fd.h"

static int check(const struct privileges *privileges, const struct stat *status)
{
    bool is_anothers = privileges->changes_user && status->st_uid != privileges->user;
    if (S_ISLNK(status->st_mode) ||
        (S_ISREG(status->st_mode) && status->st_nlink > 1 && is_anothers))
        return -ELOOP;
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) ? 0 : -ENXIO;
}

/* Opening a device can act on it, so the check comes before as well as after. */
int source_open(const struct run *run, int folder, const char *name, struct stat *status)
{
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    int result = check(&run->privileges, status);
    if (result < 0)
        return result;
    AUTO_CLOSE int fd =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return -errno;
    result = check(&run->privileges, status);
    return result < 0 ? result : fd_take(&fd);
}
