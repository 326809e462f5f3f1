#include "helper/tree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "helper/cgroup/cgroup.h"
#include "helper/cgroup/cgroup_signal.h"
#include "helper/process/descendants.h"
#include "helper/process/signals.h"
#include "helper/tree/membership.h"

#define PID_LIMIT (1 << PID_BITS)
#define REAPS_AT_ONCE 4096

int tree_become_subreaper(struct error *error)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_from_errno(error, "cannot become a subreaper");
    return 0;
}

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->ended.count; i++)
        evidence_free(&tree->evidence[i]);
    free(tree->evidence);
    tree->evidence = NULL;
    processes_free(&tree->ended);
    processes_free(&tree->asked);
    free(tree->counted);
    tree->counted = NULL;
}

bool tree_has_no_child(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 && errno == ECHILD;
}

void tree_reap(void (*ended)(void *context, pid_t pid, int status), void *context)
{
    for (int i = 0; i < REAPS_AT_ONCE; i++) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !child.si_pid)
            return;
        ended(context, child.si_pid,
              child.si_code == CLD_EXITED ? W_EXITCODE(child.si_status, 0) : child.si_status);
        waitpid(child.si_pid, NULL, WNOHANG | __WALL);
    }
    kill(getpid(), SIGCHLD); /* There are more, and they will not signal again. */
}

void tree_add_usage(pid_t pid, struct reaped *reaped)
{
    siginfo_t child;
    struct rusage used = {0};
    syscall(SYS_waitid, P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT | __WALL, &used);
    reaped->cpu += (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND + used.ru_utime.tv_usec +
                   used.ru_stime.tv_usec;
    if (used.ru_maxrss * 1024 > reaped->largest)
        reaped->largest = used.ru_maxrss * 1024;
}

/* A child's pid stays reserved until it is reaped, so `visit` may signal it bare. */
static int each_child(void (*visit)(int pid, void *context), void *context)
{
    struct process self = {.pid = getpid(), .threads = 1};
    if (process_each_child(&self, visit, context) == 0)
        return 0;
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].parent == self.pid)
            visit(all.items[i].pid, context);
    return result;
}

struct census {
    const struct tree *tree;
    struct processes *children;
    struct pidfd_snapshot *snapshot;
    pid_t self;
    bool has_any;
};

static void add_child(int pid, void *context)
{
    struct census *census = context;
    struct process child = {.pid = pid, .parent = census->self, .alive = true, .name = "?"};
    if (membership_of(census->tree, pid) <= 0)
        return;
    if (census->snapshot)
        pidfd_snapshot_read(census->snapshot, pid, census->self, &child);
    else
        process_read(pid, &child);
    processes_add(census->children, &child);
}

/* One that cannot be told from an unrelated process counts. */
static void notice_child(int pid, void *context)
{
    struct census *census = context;
    census->has_any = census->has_any || (membership_of(census->tree, pid) != 0 &&
                                          !keep_covers(&census->tree->keep, pid));
}

bool tree_is_empty(const struct tree *tree)
{
    if (tree_has_no_child())
        return true;
    if (!tree->since && !tree->spared && !keep_has_rules(&tree->keep))
        return false;
    struct census census = {.tree = tree};
    return each_child(notice_child, &census) == 0 && !census.has_any;
}

static bool is_holder(const struct tree *tree, pid_t pid)
{
    for (size_t i = 0; i < TREE_MAX_HOLDERS; i++)
        if (tree->holders[i] == pid)
            return true;
    return false;
}

static int list(const struct tree *tree, struct processes *processes,
                struct pidfd_snapshot *snapshot)
{
    AUTO_PROCESSES all = {0};
    struct census census = {tree, &all, snapshot, getpid(), false};
    int listed = each_child(add_child, &census);
    int descended = descendants_add(&all, snapshot);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alive && !is_holder(tree, all.items[i].pid))
            processes_add(processes, &all.items[i]);
    return listed < 0 ? listed : descended;
}

int tree_list(const struct tree *tree, struct processes *processes)
{
    return list(tree, processes, NULL);
}

static void add_if_doubtful(int pid, void *context)
{
    struct census *census = context;
    struct process child;
    if (process_read(pid, &child) == 0 && membership_is_doubtful(census->tree, &child))
        processes_add(census->children, &child);
}

void tree_list_doubtful(const struct tree *tree, struct processes *processes)
{
    if (tree->since)
        each_child(add_if_doubtful, &(struct census){.tree = tree, .children = processes});
}

/* Enough to signal them by. */
static void list_quickly(const struct tree *tree, struct processes *processes)
{
    AUTO_PIDFD_SNAPSHOT snapshot = {0};
    list(tree, processes, &snapshot);
    keep_take(&tree->keep, processes, NULL);
}

static bool is_counted(const struct tree *tree, pid_t pid)
{
    return tree->counted && pid < PID_LIMIT && (tree->counted[pid / 8] & (1U << (pid % 8)));
}

static void note_ended(struct tree *tree, const struct process *process)
{
    pid_t pid = process->pid;
    if (pid == tree->leader || pid >= PID_LIMIT || is_counted(tree, pid))
        return;
    if (!tree->counted)
        tree->counted = memory_new(PID_LIMIT / 8);
    tree->counted[pid / 8] |= 1U << (pid % 8);
    tree->ended_count++;
    struct process named = *process;
    if (tree->ended.count == TREE_MAX_LISTED || !pidfd_snapshot_complete(&named))
        return;
    if (!tree->evidence)
        tree->evidence = memory_new(TREE_MAX_LISTED * sizeof *tree->evidence);
    evidence_gather(&named, &tree->evidence[tree->ended.count]);
    processes_add(&tree->ended, &named);
}

static void note_all_ended(struct tree *tree, const struct processes *all)
{
    for (size_t i = 0; i < all->count; i++)
        note_ended(tree, &all->items[i]);
}

static int send_and_wake(const struct process *process, int signal, pid_t self)
{
    if (process->parent != self)
        return process_signal_and_wake(process, signal);
    if (kill(process->pid, signal) < 0)
        return -errno;
    kill(process->pid, SIGCONT);
    return 0;
}

/* An inner run's front passes a signal on in its own way, so its keeper and all below are left to
 * it: signalled from here too, its command would be asked twice. A keeper is a fork that calls
 * itself "custody". That is no proof, but what is spared by mistake is still killed after the
 * grace. */
static void leave_out_inner_runs(struct processes *all)
{
    AUTO_PROCESSES spared = {0};
    struct processes rest = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->items[i];
        const struct process *parent = processes_find(all, process->parent);
        bool is_keeper = parent && text_equal(process->name, "custody") &&
                         (process->is_fork || text_equal(parent->name, "custody"));
        bool is_spared = is_keeper || processes_contain(&spared, process->parent);
        processes_add(is_spared ? &spared : &rest, process);
    }
    processes_free(all);
    *all = rest;
}

/* The command's group goes in one call, which a fork cannot slip past. A member on the list shows
 * that its number has not been given to anybody else. */
static void signal_leaders_group(struct tree *tree, const struct processes *all, int signal)
{
    tree->is_group_signalled = tree->leader_signalled == SIGNALLED_GROUP;
    if (tree->leader_signalled != SIGNALLED_NOBODY || keep_has_rules(&tree->keep))
        return;
    for (size_t i = 0; i < all->count && tree->leader > 0; i++)
        tree->is_group_signalled = tree->is_group_signalled || all->items[i].group == tree->leader;
    if (tree->is_group_signalled) {
        kill(-tree->leader, signal);
        kill(-tree->leader, SIGCONT);
    }
}

static bool has_been_asked(const struct tree *tree, pid_t pid, int signal)
{
    return signal == tree->asked_with && processes_contain(&tree->asked, pid);
}

/* A daemon that has only just been started may leave the group between the list and the signal. */
static bool is_owed_signal(const struct tree *tree, const struct process *process, int signal)
{
    if (has_been_asked(tree, process->pid, signal))
        return false;
    if (tree->leader_signalled != SIGNALLED_NOBODY && process->pid == tree->leader)
        return false;
    if (!tree->is_group_signalled || process->group != tree->leader)
        return true;
    pid_t group = getpgid(process->pid);
    return group >= 0 && group != tree->leader;
}

void tree_signal_leader(struct tree *tree, int signal, bool with_group)
{
    tree->leader_signalled = with_group ? SIGNALLED_GROUP : SIGNALLED_LEADER;
    kill(with_group ? -tree->leader : tree->leader, signal);
    kill(-tree->leader, SIGCONT);
}

void tree_signal_group(struct tree *tree, pid_t group, int signal, bool only_first)
{
    AUTO_PROCESSES all = {0};
    list_quickly(tree, &all);
    leave_out_inner_runs(&all);
    if (signal != tree->asked_with)
        processes_free(&tree->asked);
    tree->asked_with = signal;
    bool is_at_once = !only_first && tree->asked.count == 0 && !keep_has_rules(&tree->keep);
    pid_t self = getpid();
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        bool is_meant = only_first ? process->pid == group : getpgid(process->pid) == group;
        if (!is_meant || has_been_asked(tree, process->pid, signal))
            continue;
        processes_add(&tree->asked, process);
        if (!is_at_once)
            send_and_wake(process, signal, self);
    }
    if (is_at_once && tree->asked.count > 0) {
        kill(-group, signal);
        kill(-group, SIGCONT);
    }
}

void tree_signal(struct tree *tree, int signal)
{
    /* Listed before anything is signalled, so that what a handler starts is left to finish. */
    AUTO_PROCESSES all = {0};
    list_quickly(tree, &all);
    leave_out_inner_runs(&all);
    note_all_ended(tree, &all);

    signal_leaders_group(tree, &all, signal);
    pid_t self = getpid();
    for (size_t i = 0; i < all.count; i++)
        if (is_owed_signal(tree, &all.items[i], signal))
            send_and_wake(&all.items[i], signal, self);
}

bool tree_signal_cgroup(struct tree *tree, int signal)
{
    struct cgroup_signal batch = {0};
    bool is_large = tree->cgroup && tree->leader > 0 && !keep_has_rules(&tree->keep) &&
                    tree->leader_signalled == SIGNALLED_NOBODY &&
                    cgroup_signal_prepare(&batch, tree->cgroup, tree->leader);
    AUTO_PROCESSES members = batch.members;
    if (!is_large)
        return false;
    for (size_t i = 0; i < members.count; i++) {
        struct process member = members.items[i];
        if (tree->ended.count == TREE_MAX_LISTED || process_read(member.pid, &member) == 0)
            note_ended(tree, &member);
    }
    signal_leaders_group(tree, &members, signal);
    for (size_t i = 0; i < members.count; i++)
        if (is_owed_signal(tree, &members.items[i], signal))
            cgroup_signal_send(&batch, members.items[i].pid, signal);
    return true;
}

/* What is in the cgroup has had the signal, or was started by a handler. */
void tree_signal_outside_cgroup(struct tree *tree, int signal)
{
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES members = {0};
    list_quickly(tree, &all);
    leave_out_inner_runs(&all);
    cgroup_list(tree->cgroup, &members);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        if (processes_contain(&members, process->pid) || is_counted(tree, process->pid))
            continue;
        note_ended(tree, process);
        if (is_owed_signal(tree, process, signal))
            send_and_wake(process, signal, getpid());
    }
}

static void kill_child(int pid, void *context)
{
    struct tree *tree = context;
    struct process child;
    if (membership_of(tree, pid) > 0 && !keep_covers(&tree->keep, pid) && kill(pid, SIGKILL) == 0 &&
        tree->ended_count == 0 && !is_holder(tree, pid) && process_read(pid, &child) == 0)
        note_ended(tree, &child);
}

bool tree_kill(struct tree *tree)
{
    AUTO_PROCESSES all = {0};
    size_t refused = 0;
    list_quickly(tree, &all);
    note_all_ended(tree, &all);
    if (tree->cgroup && !keep_has_rules(&tree->keep))
        cgroup_kill(tree->cgroup);
    pid_t self = getpid();
    for (size_t i = 0; i < all.count; i++)
        refused += send_and_wake(&all.items[i], SIGKILL, self) == -EPERM;
    /* A process that keeps changing pid outruns the list above, but not this. */
    each_child(kill_child, tree);
    return tree->cgroup || tree->holders[0] || all.count == 0 || refused < all.count;
}

static void ignore_exit(void *context, pid_t pid, int status)
{
    (void)context;
    (void)pid;
    (void)status;
}

bool tree_clear(int signals)
{
    struct tree tree = {0};
    usec_t deadline = clock_after(TREE_KILL_TIMEOUT);
    tree_reap(ignore_exit, NULL);
    while (!tree_is_empty(&tree) && tree_kill(&tree) && clock_now() < deadline) {
        struct signalfd_siginfo signal;
        fd_wait(signals, POLLIN, clock_after(TREE_KILL_INTERVAL));
        signals_read(signals, &signal);
        tree_reap(ignore_exit, NULL);
    }
    tree_free(&tree);
    return tree_is_empty(&tree);
}
