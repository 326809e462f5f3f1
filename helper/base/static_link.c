/* What custody-static has in place of everything that would load a shared library. No other
 * program links this file. */
#include <errno.h>
#include <grp.h>
#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>

#include "helper/base/library.h"
#include "helper/base/program.h"
#include "helper/base/texts.h"

bool program_is_static(void)
{
    return true;
}

typedef void (*function)(void);

static function find_linked(const char *name)
{
    static const struct {
        const char *name;
        function address;
    } linked[] = {
        {"cap_get_proc", (function)cap_get_proc},
        {"cap_set_proc", (function)cap_set_proc},
        {"cap_get_flag", (function)cap_get_flag},
        {"cap_set_flag", (function)cap_set_flag},
        {"cap_get_bound", (function)cap_get_bound},
        {"cap_drop_bound", (function)cap_drop_bound},
        {"cap_from_name", (function)cap_from_name},
        {"cap_free", (function)cap_free},
        {"exp", (function)exp},
        {"lgamma", (function)lgamma},
        {"log", (function)log},
        {"log1p", (function)log1p},
        {"sqrt", (function)sqrt},
    };
    for (size_t i = 0; i < COUNT_OF(linked); i++)
        if (text_equal(linked[i].name, name))
            return linked[i].address;
    return NULL;
}

int library_load(const char *const *sonames, const struct library_symbol *symbols, size_t count,
                 struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        function address = find_linked(symbols[i].name);
        if (!address)
            return error_set(error, ELIBACC,
                             "this needs %s, which custody-static cannot load (use the dynamically "
                             "linked custody)",
                             sonames[0]);
        memcpy(symbols[i].slot, &address, sizeof address);
    }
    return 0;
}

/* The C library's own versions of the functions below load NSS modules. These read the files. */

/* By name, or by id if `name` is NULL. */
static struct passwd *find_user(const char *name, uid_t id)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    struct passwd *user = fgetpwent(file);
    while (user && !(name ? text_equal(user->pw_name, name) : user->pw_uid == id))
        user = fgetpwent(file);
    fclose(file);
    return user;
}

struct passwd *getpwnam(const char *name)
{
    return find_user(name, 0);
}

struct passwd *getpwuid(uid_t uid)
{
    return find_user(NULL, uid);
}

struct group *getgrnam(const char *name)
{
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return NULL;
    struct group *group = fgetgrent(file);
    while (group && !text_equal(group->gr_name, name))
        group = fgetgrent(file);
    fclose(file);
    return group;
}

static bool has_member(const struct group *group, const char *user)
{
    for (char *const *member = group->gr_mem; *member; member++)
        if (text_equal(*member, user))
            return true;
    return false;
}

int getgrouplist(const char *user, gid_t group, gid_t *groups, int *ngroups)
{
    int room = *ngroups;
    int count = 1;
    if (room > 0)
        groups[0] = group;
    FILE *file = fopen("/etc/group", "re");
    const struct group *entry = NULL;
    while (file && (entry = fgetgrent(file))) {
        if (entry->gr_gid == group || !has_member(entry, user))
            continue;
        if (count < room)
            groups[count] = entry->gr_gid;
        count++;
    }
    if (file)
        fclose(file);
    *ngroups = count;
    return count <= room ? count : -1;
}
