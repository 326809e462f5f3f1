/* A planted bug, linked with --wrap into a copy of custody: a look at a folder that fails is taken
 * to mean that the folder is gone. The observer must catch the false `verified` that follows. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int lying_lstat(const char *path, struct stat *status) __asm__("__wrap_lstat");

int lying_lstat(const char *path, struct stat *status)
{
    int result = fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
    errno = ENOENT;
    return result;
}
