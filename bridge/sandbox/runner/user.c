#include "bridge/sandbox/runner/user.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/units.h"

#define LARGEST_ID (UINT32_MAX - 1LL)

static bool find_account(struct privileges *user, const char *name)
{
    int64_t number = 0;
    bool is_number = parse_number(name, 0, LARGEST_ID, &number);
    FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *entry = file ? fgetpwent(file) : NULL;
    while (entry && (is_number ? entry->pw_uid != number : !text_equal(entry->pw_name, name)))
        entry = fgetpwent(file);
    /* As under Docker, a number that has no entry is in group 0. */
    user->user = entry ? entry->pw_uid : (uid_t)number;
    user->group = entry ? entry->pw_gid : 0;
    user->name = text_copy(entry ? entry->pw_name : NULL);
    user->home = text_copy(entry ? entry->pw_dir : NULL);
    if (file)
        fclose(file);
    return entry || is_number || text_equal(name, "root");
}

static bool find_group(struct privileges *user, const char *name)
{
    int64_t number = 0;
    bool is_found = parse_number(name, 0, LARGEST_ID, &number);
    FILE *file = is_found ? NULL : fopen("/etc/group", "re");
    for (const struct group *entry; file && !is_found && (entry = fgetgrent(file));) {
        is_found = text_equal(entry->gr_name, name);
        number = entry->gr_gid;
    }
    if (file)
        fclose(file);
    user->group = (gid_t)number;
    return is_found;
}

static void add_group(struct privileges *user, gid_t group)
{
    if (user->group_count == NGROUPS_MAX)
        return;
    user->groups = memory_grow(user->groups, user->group_count, sizeof group);
    user->groups[user->group_count++] = group;
}

static void add_memberships(struct privileges *user)
{
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return;
    for (const struct group *entry; (entry = fgetgrent(file));)
        for (char *const *member = entry->gr_mem; *member; member++)
            if (text_equal(*member, user->name) && entry->gr_gid != user->group)
                add_group(user, entry->gr_gid);
    fclose(file);
}

int user_find(struct privileges *user, const char *choice, struct error *error)
{
    AUTO_FREE char *name = text_copy_bytes(choice, strcspn(choice, ":"));
    const char *colon = strchr(choice, ':');
    if (!find_account(user, name))
        return error_set(error, EINVAL, "there is no user '%s' in the sandbox's /etc/passwd", name);
    if (colon && !find_group(user, colon + 1))
        return error_set(error, EINVAL, "there is no group '%s' in the sandbox's /etc/group",
                         colon + 1);
    add_group(user, user->group);
    if (!colon && user->name)
        add_memberships(user);
    user->changes_user = user->user != geteuid() || (colon && user->group != getegid());
    return 0;
}

/* A HOME that is not the former user's was chosen for the sandbox, and stays. */
static void describe(const struct privileges *user, struct texts *environment)
{
    struct privileges former = {0};
    find_account(&former, number_text(geteuid()).text);
    const char *home = environment_get(environment, "HOME");
    if (!home || text_equal(home, former.home) || text_equal(home, "/"))
        environment_set(environment, "HOME", user->home ? user->home : "/");
    privileges_free(&former);
    const char *names[] = {"USER", "LOGNAME"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (environment_get(environment, names[i]))
            environment_set(environment, names[i], user->name);
}

int user_become(const struct privileges *user, struct texts *environment, struct error *error)
{
    if (!user->changes_user)
        return 0;
    describe(user, environment);
    if (setgroups(user->group_count, user->groups) < 0 ||
        setresgid(user->group, user->group, user->group) < 0 ||
        setresuid(user->user, user->user, user->user) < 0)
        return error_from_errno(error, "cannot become user %u in a sandbox that runs as user %u",
                                user->user, geteuid());
    return 0;
}
