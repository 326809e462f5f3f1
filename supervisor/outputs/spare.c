#include "supervisor/outputs/spare.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/safe_path.h"
#include "supervisor/outputs/folder.h"

#define PREFIX ".outputs-"

char *spare_path(const char *batch_folder, size_t slot)
{
    return safe_path_is_private(batch_folder) ? text_format("%s/" PREFIX "%zu", batch_folder, slot)
                                              : NULL;
}

bool spare_take(const char *spare, const char *folder)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = safe_path_parent(folder, &name);
    return parent >= 0 && renameat2(AT_FDCWD, spare, parent, name, RENAME_NOREPLACE) == 0;
}

/* Whether it is a private folder of ours with that many entries. */
static bool is_as_made(const char *path, int entries)
{
    struct stat status;
    if (lstat(path, &status) < 0 || (status.st_mode & ~S_ISGID) != (S_IFDIR | 0700) ||
        status.st_uid != geteuid())
        return false;
    DIR *listing = opendir(path);
    if (!listing)
        return false;
    for (const struct dirent *item; entries >= 0 && (item = readdir(listing));)
        entries -= !text_equal(item->d_name, ".") && !text_equal(item->d_name, "..");
    closedir(listing);
    return entries == 0;
}

bool spare_put_aside(const char *spare, const char *folder)
{
    AUTO_FREE char *artifacts = TEXT_JOIN(folder, "/" OUTPUTS_ARTIFACTS);
    return is_as_made(folder, 1) && is_as_made(artifacts, 0) &&
           renameat2(AT_FDCWD, folder, AT_FDCWD, spare, RENAME_NOREPLACE) == 0;
}

void spare_remove(const char *spare)
{
    AUTO_FREE char *artifacts = TEXT_JOIN(spare, "/" OUTPUTS_ARTIFACTS);
    rmdir(artifacts);
    rmdir(spare);
}

void spare_remove_all(const char *batch_folder)
{
    DIR *listing = safe_path_is_private(batch_folder) ? opendir(batch_folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *item; (item = readdir(listing));) {
        AUTO_FREE char *path = TEXT_JOIN(batch_folder, "/", item->d_name);
        if (text_after(item->d_name, PREFIX) && is_as_made(path, 1))
            spare_remove(path);
    }
    closedir(listing);
}
