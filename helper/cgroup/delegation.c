#include "helper/cgroup/delegation.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "helper/cgroup/scope.h"
#include "helper/cgroup/unit_watch.h"

#define PASSED_DOWN "cgroup.subtree_control"

/* The cgroup that this process, or the one that it was forked from, stepped aside in. */
static char *vacated;
static pid_t mover;

static void read_words(int cgroup, const char *file, struct texts *words)
{
    char text[512] = "";
    file_peek(cgroup, file, text, sizeof text);
    texts_split(words, text, " \n");
}

static bool lists(int cgroup, const char *file, const char *word)
{
    AUTO_TEXTS words = {0};
    read_words(cgroup, file, &words);
    return texts_contain(&words, word);
}

static bool has_others(int cgroup)
{
    AUTO_FREE char *self = text_format("%d", getpid());
    AUTO_TEXTS members = {0};
    read_words(cgroup, "cgroup.procs", &members);
    return members.count > (size_t)texts_contain(&members, self);
}

/* systemd starts a service's other commands in its cgroup, which fails once that passes controllers
 * down. A scope has no other commands. */
static bool may_step_aside(const struct cgroup_location *location, bool is_needed)
{
    if (text_equal(strrchr(location->path, '.'), ".scope") ||
        unit_has_delegation_mark(location->path))
        return true;
    AUTO_UNIT unit = unit_find(location);
    if (text_equal(unit.path, location->path))
        return unit.is_delegated;
    return is_needed;
}

void delegation_step_aside(bool is_needed)
{
    AUTO_CGROUP_LOCATION location = {0};
    if (cgroup_locate(&location, NULL) < 0 || location.is_aside ||
        !may_step_aside(&location, is_needed))
        return;
    AUTO_CLOSE int home = open(location.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_TEXTS offered = {0};
    read_words(home, "cgroup.controllers", &offered);
    if (offered.count <= (size_t)texts_contain(&offered, "hugetlb") ||
        cgroup_is_root(location.path) || has_others(home) ||
        (mkdirat(home, CGROUP_ASIDE, 0755) < 0 && errno != EEXIST))
        return;
    if (file_poke(home, CGROUP_ASIDE "/cgroup.procs", "0") < 0) {
        unlinkat(home, CGROUP_ASIDE, AT_REMOVEDIR);
        return;
    }
    text_replace(&vacated, text_copy(location.path));
    mover = getpid();
}

static void move_back(void)
{
    enum {
        LINKS_WITH_ONE_CHILD = 3
    };
    struct stat status;
    if (!vacated)
        return;
    AUTO_CLOSE int home = open(vacated, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int aside = openat(home, CGROUP_ASIDE, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* A run that could not be released keeps its limits. */
    if (aside < 0 || fstat(home, &status) < 0 || status.st_nlink > LINKS_WITH_ONE_CHILD ||
        (mover != getpid() && has_others(aside)))
        return;
    AUTO_TEXTS passed = {0};
    read_words(home, PASSED_DOWN, &passed);
    for (size_t i = 0; i < passed.count; i++) {
        AUTO_FREE char *off = text_format("-%s", passed.items[i]);
        file_poke(home, PASSED_DOWN, off);
    }
    file_poke(home, "cgroup.procs", "0");
    unlinkat(home, CGROUP_ASIDE, AT_REMOVEDIR);
}

void delegation_step_back(void)
{
    move_back();
    unit_watch_stop();
}

int delegation_request(struct error *error)
{
    AUTO_CGROUP_LOCATION location = {0};
    if (cgroup_locate(&location, NULL) < 0)
        return 0;
    AUTO_UNIT unit = unit_find(&location);
    if (!scope_may_leave(&location, &unit))
        return 0;
    move_back();
    text_replace(&vacated, NULL);
    if (scope_enter(&unit, error) < 0)
        return -ENOTSUP;
    delegation_step_aside(true);
    return 1;
}

bool delegation_offers(const char *path, const char *controller)
{
    AUTO_CLOSE int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return lists(cgroup, "cgroup.controllers", controller);
}

int delegation_check(const struct cgroup_location *location, const char *controller,
                     struct error *error)
{
    const char *path = location->path;
    AUTO_UNIT unit = unit_find(location);
    /* It would turn the controller off at a reload, and may stop the unit when a limit is met. */
    if (unit.path && !unit.is_delegated)
        return error_set(error, EPERM, "systemd has not delegated the cgroup %s", unit.path);
    AUTO_CLOSE int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (lists(cgroup, PASSED_DOWN, controller))
        return 0;
    if (!delegation_offers(path, controller))
        return error_set(error, ENOTSUP, "the cgroup %s has no %s controller", path, controller);
    if (!cgroup_is_root(path) && has_others(cgroup))
        return error_set(error, EBUSY, "custody shares the cgroup %s with other processes", path);
    return 0;
}

int delegation_pass_down(const char *path, const char *controller, bool is_needed,
                         struct error *error)
{
    AUTO_CLOSE int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *on = text_format("+%s", controller);
    if (lists(cgroup, PASSED_DOWN, controller)) {
        /* The kernel lists it before it has made its files. If another run is turning it on at this
         * moment, a second write waits for the first. */
        if (is_needed)
            file_poke(cgroup, PASSED_DOWN, on);
        return 0;
    }
    /* With a process in it, some controllers would not be refused, but make it threaded. */
    AUTO_TEXTS members = {0};
    read_words(cgroup, "cgroup.procs", &members);
    if (members.count > 0 && !(is_needed && cgroup_is_root(path)))
        return error_set(error, EBUSY, "the cgroup %s has processes in it", path);
    int result = file_poke(cgroup, PASSED_DOWN, on);
    if (result < 0)
        return error_set(error, -result, "cannot turn on the %s controller below %s: %s",
                         controller, path, strerror(-result));
    return 0;
}
