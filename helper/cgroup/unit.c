#include "helper/cgroup/unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

#define UNIT_FILE_LIMIT ((size_t)4 << 20)

bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

char *systemd_bus_path(void)
{
    return geteuid() == 0 ? text_copy("/run/dbus/system_bus_socket")
                          : text_format("/run/user/%u/bus", geteuid());
}

bool unit_has_delegation_mark(const char *path)
{
    return getxattr(path, "user.delegate", NULL, 0) > 0 ||
           getxattr(path, "trusted.delegate", NULL, 0) > 0;
}

static bool has_type(const char *name, const char *type)
{
    return text_equal(strrchr(name, '.'), type);
}

/* A user's manager may leave no mark, but keeps a file for each unit that `systemd-run` made. The
 * system's manager gives a cgroup to a user only to delegate it. */
static bool is_delegated(const char *path, bool is_of_user)
{
    struct stat status;
    if (unit_has_delegation_mark(path))
        return true;
    if (stat(path, &status) < 0)
        return false;
    if (!is_of_user && status.st_uid != 0)
        return true;
    const char *name = strrchr(path, '/');
    AUTO_FREE char *file =
        is_of_user ? text_format("/run/user/%u/systemd/transient%s", status.st_uid, name)
                   : TEXT_JOIN("/run/systemd/transient", name);
    AUTO_BUF text = {0};
    file_read(AT_FDCWD, file, UNIT_FILE_LIMIT, &text);
    return strstr(buf_text(&text), "\nDelegate=yes\n") != NULL;
}

/* A unit's cgroup is SLICE.../UNIT, or SLICE.../user@UID.service/SLICE.../UNIT. */
struct unit unit_find(const struct cgroup_location *location)
{
    struct unit unit = {0};
    if (!systemd_is_running())
        return unit;
    AUTO_TEXTS names = {0};
    AUTO_FREE char *path = text_copy(location->mount);
    texts_split(&names, location->path + strlen(location->mount), "/");
    if (names.count == 0 && cgroup_is_root(path))
        unit.path = text_copy(path);
    bool is_of_user = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        text_replace(&path, TEXT_JOIN(path, "/", name));
        if (has_type(name, ".slice")) {
            text_replace(is_of_user ? &unit.user_slice : &unit.system_slice, text_copy(name));
            continue;
        }
        if (!has_type(name, ".service") && !has_type(name, ".scope"))
            break;
        text_replace(&unit.path, text_copy(path));
        unit.is_delegated = is_delegated(path, is_of_user);
        if (is_of_user || !text_after(name, "user@"))
            break;
        is_of_user = true;
    }
    return unit;
}

void unit_free(struct unit *unit)
{
    free(unit->path);
    free(unit->system_slice);
    free(unit->user_slice);
    *unit = (struct unit){0};
}
