#include "bridge/agentenv/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/base/fd.h"

#define ID_PREFIX "local-"
#define ID_DIGITS 8

/* hold.py, which the Makefile embeds. */
extern const char agentenv_helper[];

int agentenv_install_helper(const char *folder, const char *python, struct texts *argv,
                            struct error *error)
{
    AUTO_FREE char *path = text_format("%s/hold.py", folder);
    /* The folder guards it; the mode lets a --user read it. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || fchmod(fd, 0444) < 0 ||
        fd_write_all(fd, agentenv_helper, strlen(agentenv_helper)) < 0)
        return error_from_errno(error, "cannot write %s", path);
    texts_add(argv, python);
    texts_add(argv, "-B");
    texts_add(argv, path);
    texts_add(argv, folder);
    return 0;
}

char *agentenv_sandbox_in(const char *text)
{
    const char *last = NULL;
    for (const char *at = text; at && (at = strstr(at, ID_PREFIX)); at++)
        if (strspn(at + strlen(ID_PREFIX), "0123456789abcdef") == ID_DIGITS)
            last = at;
    return last ? text_copy_bytes(last, strlen(ID_PREFIX) + ID_DIGITS) : NULL;
}

char *agentenv_stager_of(const char *path)
{
    AUTO_FREE char *id = agentenv_sandbox_in(path);
    size_t before = id ? strlen(path) - strlen(id) : 0;
    bool ends_with_it = before > 0 && path[before - 1] == '-' && text_equal(path + before, id);
    return ends_with_it ? text_copy(id) : NULL;
}

int agentenv_list_entries(const char *folder, struct texts *paths, struct error *error)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return errno == ENOENT ? 0 : error_from_errno(error, "cannot list %s", folder);
    for (const struct dirent *entry; errno = 0, (entry = readdir(entries));) {
        AUTO_FREE char *id = agentenv_sandbox_in(entry->d_name);
        if (id)
            texts_adopt(paths, text_format("%s/%s", folder, entry->d_name));
    }
    int result = errno ? error_from_errno(error, "cannot list %s", folder) : 0;
    closedir(entries);
    return result;
}

int agentenv_list_sandboxes(const char *folder, struct texts *ids, struct error *error)
{
    static const char *const places[] = {"names", "sandboxes"};
    AUTO_TEXTS paths = {0};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(places) && result == 0; i++) {
        AUTO_FREE char *place = text_format("%s/%s", folder, places[i]);
        result = agentenv_list_entries(place, &paths, error);
    }
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *id = agentenv_sandbox_in(paths.items[i]);
        if (!texts_contain(ids, id))
            texts_add(ids, id);
    }
    return result;
}
