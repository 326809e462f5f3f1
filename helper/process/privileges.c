#include "helper/process/privileges.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper/base/library.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define CAPABILITY_BITS 64
#define LARGEST_ID (UINT32_MAX - 1LL)

static struct {
    __typeof__(cap_get_proc) *get_proc;
    __typeof__(cap_set_proc) *set_proc;
    __typeof__(cap_get_flag) *get_flag;
    __typeof__(cap_set_flag) *set_flag;
    __typeof__(cap_get_bound) *get_bound;
    __typeof__(cap_drop_bound) *drop_bound;
    __typeof__(cap_from_name) *from_name;
    __typeof__(cap_free) *release;
} libcap;

static int load_libcap(struct error *error)
{
    static const char *const sonames[] = {"libcap.so.2", NULL};
    const struct library_symbol symbols[] = {
        {"cap_get_proc", &libcap.get_proc},   {"cap_set_proc", &libcap.set_proc},
        {"cap_get_flag", &libcap.get_flag},   {"cap_set_flag", &libcap.set_flag},
        {"cap_get_bound", &libcap.get_bound}, {"cap_drop_bound", &libcap.drop_bound},
        {"cap_from_name", &libcap.from_name}, {"cap_free", &libcap.release},
    };
    return libcap.release ? 0 : library_load(sonames, symbols, COUNT_OF(symbols), error);
}

int privileges_have(int capability, struct error *error)
{
    if (load_libcap(error) < 0)
        return -ELIBACC;
    cap_t own = libcap.get_proc();
    if (!own)
        return error_from_errno(error, "cannot read this process's capabilities");
    cap_flag_value_t value = CAP_CLEAR;
    libcap.get_flag(own, capability, CAP_EFFECTIVE, &value);
    libcap.release(own);
    return value == CAP_SET;
}

static void add_own_groups(struct privileges *privileges)
{
    int count = NGROUPS_MAX;
    privileges->groups = memory_resize(privileges->groups, (size_t)count, sizeof(gid_t));
    if (getgrouplist(privileges->name, privileges->group, privileges->groups, &count) < 0)
        return;
    for (int i = 0; i < count; i++)
        if (privileges->groups[i] != privileges->group)
            privileges->groups[privileges->group_count++] = privileges->groups[i];
}

static int choose_group(struct privileges *privileges, const char *name, struct error *error)
{
    int64_t number = 0;
    bool is_number = parse_number(name, 0, LARGEST_ID, &number);
    const struct group *group = is_number ? NULL : getgrnam(name);
    if (!is_number && !group)
        return error_set(error, ENOENT, "--user: there is no group '%s'", name);
    privileges->group = group ? group->gr_gid : (gid_t)number;
    return 0;
}

/* Without CAP_KILL the keeper could start the command, and then not end it. */
static int check_can_supervise(const struct privileges *privileges, struct error *error)
{
    static const int needed[] = {CAP_SETUID, CAP_SETGID, CAP_KILL};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        int held = privileges_have(needed[i], error);
        if (held < 0)
            return held;
        if (!held && privileges->user != geteuid())
            return error_set(error, EPERM, "--user needs CAP_SETUID, CAP_SETGID and CAP_KILL (%s)",
                             privileges_remedy());
    }
    return 0;
}

int privileges_choose_user(struct privileges *privileges, const char *choice, struct error *error)
{
    AUTO_FREE char *name = text_copy_bytes(choice, strcspn(choice, ":"));
    int64_t number = 0;
    bool is_number = parse_number(name, 0, LARGEST_ID, &number);
    const struct passwd *user = is_number ? getpwuid((uid_t)number) : getpwnam(name);
    if (!is_number && !user)
        return error_set(error, ENOENT, "--user: there is no user '%s'", name);
    privileges->changes_user = true;
    privileges->user = user ? user->pw_uid : (uid_t)number;
    privileges->group = user ? user->pw_gid : (gid_t)number;
    privileges->name = text_copy(user ? user->pw_name : NULL);
    privileges->home = text_copy(user ? user->pw_dir : NULL);

    const char *colon = strchr(choice, ':');
    if (colon && choose_group(privileges, colon + 1, error) < 0)
        return -ENOENT;
    if (!colon && user)
        add_own_groups(privileges);
    return check_can_supervise(privileges, error);
}

/* libcap takes a name up to the first character that no name can hold, and ignores the rest. */
static bool is_one_word(const char *name)
{
    while (isalpha((unsigned char)*name) || *name == '_')
        name++;
    return *name == '\0';
}

int privileges_choose_drops(struct privileges *privileges, const char *list, struct error *error)
{
    AUTO_TEXTS names = {0};
    texts_split(&names, list, ", ");
    if (load_libcap(error) < 0)
        return -ELIBACC;
    if (names.count == 0)
        privileges->dropped = UINT64_MAX;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *full =
            text_format("%s%s", strncasecmp(name, "cap_", 4) ? "cap_" : "", name);
        cap_value_t capability = 0;
        if (strcasecmp(name, "all") == 0)
            privileges->dropped = UINT64_MAX;
        else if (is_one_word(full) && libcap.from_name(full, &capability) == 0)
            privileges->dropped |= 1ULL << capability;
        else
            return error_set(error, EINVAL,
                             "--drop-caps: there is no capability '%s' (see man 7 capabilities)",
                             name);
    }
    return 0;
}

void privileges_free(struct privileges *privileges)
{
    free(privileges->groups);
    free(privileges->name);
    free(privileges->home);
    *privileges = (struct privileges){0};
}

bool privileges_any(const struct privileges *privileges)
{
    return privileges->changes_user || privileges->dropped || privileges->no_new_privileges;
}

static int shrink_bounding_set(uint64_t dropped, struct error *error)
{
    for (cap_value_t capability = 0; capability < CAPABILITY_BITS; capability++)
        if ((dropped >> capability & 1) && libcap.get_bound(capability) > 0 &&
            libcap.drop_bound(capability) < 0)
            return error_set(error, errno,
                             "--drop-caps: cannot shrink the bounding set: %s (that needs "
                             "CAP_SETPCAP; without it, use --no-new-privs)",
                             strerror(errno));
    return 0;
}

/* What leaves the permitted or the inheritable set leaves the ambient one too. */
static int clear_sets(uint64_t dropped, struct error *error)
{
    static const cap_flag_t sets[] = {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE};
    cap_t own = libcap.get_proc();
    int result = own ? 0 : -1;
    for (cap_value_t capability = 0; capability < CAPABILITY_BITS; capability++)
        for (size_t i = 0; i < COUNT_OF(sets) && result == 0; i++)
            if ((dropped >> capability & 1) && libcap.get_bound(capability) >= 0)
                result = libcap.set_flag(own, sets[i], 1, &capability, CAP_CLEAR);
    if (result < 0 || libcap.set_proc(own) < 0)
        result = error_from_errno(error, "cannot drop capabilities");
    libcap.release(own);
    return result;
}

static bool has_only_chosen_groups(const struct privileges *privileges)
{
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *own = memory_resize(NULL, count > 0 ? (size_t)count : 0, sizeof(gid_t));
    count = getgroups(count, own);
    for (int i = 0; i < count; i++) {
        bool chosen = own[i] == privileges->group;
        for (size_t j = 0; j < privileges->group_count; j++)
            chosen = chosen || own[i] == privileges->groups[j];
        if (!chosen)
            return false;
    }
    return count >= 0;
}

static int change_user(const struct privileges *privileges, struct error *error)
{
    uid_t user = privileges->user;
    gid_t group = privileges->group;
    if (setgroups(privileges->group_count, privileges->groups) < 0) {
        int refusal = errno;
        if (!has_only_chosen_groups(privileges))
            return error_set(error, refusal, "--user: cannot drop the supplementary groups: %s",
                             strerror(refusal));
    }
    if (setresgid(group, group, group) < 0 || setresuid(user, user, user) < 0)
        return error_from_errno(error, "--user: cannot become %u:%u", user, group);
    return 0;
}

/* In this order, since each step needs a capability that a later one takes away. */
int privileges_apply(const struct privileges *privileges, struct error *error)
{
    bool leaves_root = privileges->changes_user && privileges->user != 0;
    uint64_t cleared = leaves_root ? UINT64_MAX : privileges->dropped;
    int result = shrink_bounding_set(privileges->dropped, error);
    if (result == 0 && privileges->changes_user)
        result = change_user(privileges, error);
    if (result == 0 && cleared)
        result = clear_sets(cleared, error);
    if (result == 0 && privileges->no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_from_errno(error, "cannot set --no-new-privs");
    return result;
}

const char *privileges_remedy(void)
{
    return geteuid() == 0 ? "give its container or service those capabilities" : "run as root";
}
