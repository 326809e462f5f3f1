#include "helper/tree/membership.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The tag is a hard limit that the kernel inherits and shows but has never enforced, so neither
 * setsid nor exec nor an empty environment loses it. Its trailing ones are room for the tags of
 * runs inside this one, which keep all the bits above them. */
#define TAG_RESOURCE RLIMIT_LOCKS

static int room_in(rlim_t tree_tag)
{
    return __builtin_ctzll(~tree_tag);
}

rlim_t tree_choose_tag(void)
{
    struct rlimit limit;
    if ((getpid() != 1 && tree_has_no_child()) || getrlimit(TAG_RESOURCE, &limit) < 0)
        return 0;
    rlim_t ceiling = limit.rlim_max < INT64_MAX ? limit.rlim_max : INT64_MAX;
    rlim_t pid = (rlim_t)getpid();
    int room = room_in(ceiling);
    if (room == 0)
        return ceiling > pid ? ceiling - pid : 1;
    /* The free bits hold the pid, then a zero bit that unrelated processes lack, then ones. */
    int pid_bits = room / 2 < PID_BITS ? room / 2 : PID_BITS;
    int below = room - pid_bits;
    return ceiling - ((pid % ((rlim_t)1 << pid_bits)) << below) - ((rlim_t)1 << (below - 1));
}

bool tree_take_tag(rlim_t tree_tag)
{
    return tree_tag && setrlimit(TAG_RESOURCE, &(struct rlimit){tree_tag, tree_tag}) == 0;
}

/* 1, 0 or a negative errno. */
static int has_tree_tag(const struct tree *tree, pid_t child)
{
    struct rlimit limit;
    int result = process_read_lock_limit(child, &limit);
    if (result < 0)
        return result;
    rlim_t hard = limit.rlim_max;
    return hard && hard >> room_in(tree->tree_tag) == tree->tree_tag >> room_in(tree->tree_tag);
}

int membership_of(const struct tree *tree, pid_t child)
{
    if (child == tree->spared || !tree->since)
        return child != tree->spared;
    int result = tree->tree_tag ? has_tree_tag(tree, child) : 0;
    struct process process;
    if (result != 0 || (result = process_read(child, &process)) < 0)
        return result;
    if (process.start < tree->since)
        return 0;
    AUTO_TEXTS runs = {0};
    process_read_setting(&process, "CUSTODY_RUN=", &runs);
    return child == tree->leader || (tree->leader > 0 && process.group == tree->leader) ||
           texts_contain(&runs, tree->run);
}

/* Shedding the tag without a trace takes raising a hard limit. That needs a capability, which su
 * and sudo give an ordinary user only together with another user id. */
static bool cannot_have_shed_tag(const struct tree *tree, pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d", pid);
    struct rlimit own;
    struct rlimit its;
    struct stat status;
    return tree->tree_tag && process_read_lock_limit(getpid(), &own) == 0 &&
           process_read_lock_limit(pid, &its) == 0 && its.rlim_max == own.rlim_max &&
           stat(path, &status) == 0 && status.st_uid == geteuid() &&
           (geteuid() != 0 || prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) == 0);
}

/* What this process had started before the run is in its own process group, unless it left. */
bool membership_is_doubtful(const struct tree *tree, const struct process *child)
{
    return tree->leader > 0 && child->pid != tree->spared && child->alive &&
           child->start >= tree->since && child->group != getpgrp() &&
           membership_of(tree, child->pid) == 0 && !cannot_have_shed_tag(tree, child->pid);
}
