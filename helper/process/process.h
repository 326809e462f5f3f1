/* Processes as /proc shows them. A pid alone is never trusted: the start time goes with it. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/base/hash_index.h"
#include "helper/base/texts.h"

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    pid_t foreground; /* the group that has its terminal */
    int64_t start;    /* clock ticks since the boot */
    uint64_t serial;  /* if not 0, it stands in for the start time, and there is no name */
    bool alive;       /* false for a zombie, unless only its main thread has exited */
    bool exiting;
    bool is_fork;           /* it has executed no program since it was forked */
    bool is_running;        /* or waiting for a CPU or a disk */
    int64_t children_ticks; /* the CPU time of the children that it has waited for */
    int threads;
    char name[17];
};

/* Start from {0}. */
struct processes {
    struct process *items;
    size_t count;
    struct hash_index index;
};

#define AUTO_PROCESSES __attribute__((cleanup(processes_free))) struct processes

/* Refuses a /proc that is missing or shows another PID namespace, whose pids mean nothing here. */
int process_check_proc(struct error *error);

/* -ESRCH means that there is no such process. After any other failure its state is unknown. */
int process_read(pid_t pid, struct process *process);

/* Whether that failure means only that it has gone, or is hidden from this user. */
bool process_is_out_of_sight(int failure);

/* Reads the process that has `pid` if it is the one that began at `start`; else -ESRCH. */
int process_find(pid_t pid, int64_t start, struct process *process);

/* The clock that start times are on. */
int64_t process_clock(void);

/* The start time of an unreaped child that was made after process_clock() gave `before`, or a
 * negative errno. /proc is read only if the clock has ticked since. */
int64_t process_start_of_child(pid_t pid, int64_t before);

/* Signals that very process, or returns -ESRCH. */
int process_signal(const struct process *process, int signal);

/* The same, followed by CONT. */
int process_signal_and_wake(const struct process *process, int signal);

/* The number that the kernel gives to the pidfds of one process alone, or 0. */
uint64_t process_serial(int pidfd);

/* A descriptor that becomes readable when the process ends, or a negative errno. */
int process_watch(const struct process *process);

/* Whether it has ended by `deadline`. */
bool process_wait(const struct process *process, usec_t deadline);

/* Adds the first words of its command line, each of them whole. */
void process_read_argv(pid_t pid, struct texts *argv);

/* Has this process, a fork of custody's, show as "custody" whatever the program is called. An outer
 * run knows an inner run's keeper by that. */
void process_name_as_custody(void);

/* Reads its limits on file locks, with 0 for "unlimited". */
int process_read_lock_limit(pid_t pid, struct rlimit *limit);

/* A tag lets a sweep identify a process that left the run's cgroup and cleared its environment. It
 * is the soft limit on file locks, which Linux passes on and does not enforce. */
uint64_t process_tag_of_run(const char *run);
void process_take_tag(uint64_t tag);
uint64_t process_read_tag(pid_t pid);

/* Adds the values that it was started with for `prefix` (NAME=) in its environment. */
void process_read_setting(const struct process *process, const char *prefix, struct texts *values);

void processes_free(struct processes *processes);
void processes_add(struct processes *processes, const struct process *process);

/* The first in the list with that pid, or NULL. */
const struct process *processes_find(const struct processes *processes, pid_t pid);
bool processes_contain(const struct processes *processes, pid_t pid);

/* Adds every process in the PID namespace that can be read. */
int processes_scan(struct processes *processes);

/* Calls `visit` with the pid of each child of `parent`, zombies included. -ENOENT on a kernel
 * that has no lists of children. */
int process_each_child(const struct process *parent, void (*visit)(int pid, void *context),
                       void *context);
