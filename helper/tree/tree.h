/* The descendants of this process, which is a subreaper: however they detach, they stay below it,
 * and the tree is empty exactly when the kernel says that it has no child. */
#pragma once

#include <sys/resource.h>

#include "helper/process/evidence.h"
#include "helper/process/keep.h"
#include "helper/process/process.h"

#define TREE_MAX_LISTED 100
#define TREE_MAX_HOLDERS 2

/* How long killed processes get to go before they are reported as remaining. */
#define TREE_KILL_TIMEOUT (10 * SECOND)

/* How often the kill is repeated meanwhile, for the deaths that send this process no signal. */
#define TREE_KILL_INTERVAL (20 * MILLISECOND)

/* Who has been sent the signal already, and must not get it twice. */
enum leader_signalled {
    SIGNALLED_NOBODY,
    SIGNALLED_LEADER,
    SIGNALLED_GROUP,
};

/* Start from {0}. */
struct tree {
    const char *cgroup; /* the cgroup that the tree was born in, or NULL */
    pid_t leader;       /* the command, which is signalled with its group and is no leftover */
    pid_t holders[TREE_MAX_HOLDERS]; /* the first processes of its PID namespaces */
    rlim_t tree_tag;                 /* if set, so does this */
    pid_t spared;                    /* a child that is no part of it, or 0 */
    int64_t since;                   /* if set, children may be unrelated; older ones always are */
    const char *run;  /* the value of CUSTODY_RUN, which shows that a child is the tree's */
    struct keep keep; /* these are neither signalled nor waited for */
    enum leader_signalled leader_signalled;
    struct processes asked; /* those that tree_signal_group() has sent `asked_with` */
    int asked_with;
    struct processes ended;    /* the first of those that had to be signalled */
    struct evidence *evidence; /* one for each of `ended` */
    size_t ended_count;
    bool is_group_signalled;
    unsigned char *counted; /* a bit for each pid in that count */
};

int tree_become_subreaper(struct error *error);
void tree_free(struct tree *tree);

/* Whether this process has no child at all, not even a zombie. */
bool tree_has_no_child(void);

/* A tag for a tree whose orphans may one day be mixed with unrelated children of this process, or 0
 * if it has no such children. */
rlim_t tree_choose_tag(void);

/* Tags this process and all that it starts from now on. False if the kernel refuses, as gVisor
 * does. */
bool tree_take_tag(rlim_t tree_tag);

/* Calls `ended` for each child that has exited, with its wait status, and then reaps it. Returns
 * after a bounded number, so that a fork loop cannot keep the caller from its deadlines. */
void tree_reap(void (*ended)(void *context, pid_t pid, int status), void *context);

struct reaped {
    usec_t cpu;
    int64_t largest; /* the peak resident size of one process, in bytes */
};

/* Adds what a child that has exited, and is not yet reaped, used with those that it waited for. */
void tree_add_usage(pid_t pid, struct reaped *reaped);

/* Zombies count until they are reaped. */
bool tree_is_empty(const struct tree *tree);

/* Adds the live processes, those that are to be kept among them. */
int tree_list(const struct tree *tree, struct processes *processes);

/* Adds the live children that can be shown neither to be the tree's nor to be unrelated. They are
 * no part of it, and are never signalled. */
void tree_list_doubtful(const struct tree *tree, struct processes *processes);

/* Sends `signal` and then CONT to the leader alone, or with its group. */
void tree_signal_leader(struct tree *tree, int signal, bool with_group);

/* Sends `signal` and then CONT to a group other than the leader's, or only to the first process of
 * that group. None of them is sent the same signal again. */
void tree_signal_group(struct tree *tree, pid_t group, int signal, bool only_first);

/* Sends `signal` and then CONT to each process that has not had it, once. */
void tree_signal(struct tree *tree, int signal);

/* The same, more quickly, for those in the cgroup of a large tree that has no run inside it.
 * Returns false, having done nothing, for any other tree. Else tree_signal_outside_cgroup() is
 * owed, unless the tree empties first. */
bool tree_signal_cgroup(struct tree *tree, int signal);

/* Signals those that had left the cgroup. */
void tree_signal_outside_cgroup(struct tree *tree, int signal);

/* Sends KILL to all that is there now; to be repeated until the tree is empty. Returns false if
 * nothing is left but processes that this user may not signal. */
bool tree_kill(struct tree *tree);

/* Kills and reaps every descendant of this process, within the deadline. `signals` is from
 * signals_capture(), and what it brings is dropped. Returns whether they are gone. */
bool tree_clear(int signals);
