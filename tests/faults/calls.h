/* The calls that can be made to fail, and the ways in which each really can. */
#pragma once

#include <linux/seccomp.h>
#include <stddef.h>

/* No kernel has this call. frail.c makes it before an allocation, to ask whether that may succeed.
 */
#define SYS_allocation 0xA110

#define MAX_CALLS 96
#define BIT(fault) (1U << (fault))

enum fault {
    NO_MEMORY,
    NO_DESCRIPTOR,
    NO_SPACE,
    INTERRUPTED,
    TRY_AGAIN,
    /* These last: every later call that can fail so does, in each of custody's processes. */
    MEMORY_GONE,
    DESCRIPTORS_GONE,
    DISK_FULL,
    /* These come just before a journal write, and at the writer's next call. */
    KILL_FRONT,
    KILL_KEEPER,
    KILL_ALL,
    FAULT_COUNT,
};

#define KILLS (BIT(KILL_FRONT) | BIT(KILL_KEEPER) | BIT(KILL_ALL))
#define LASTING (BIT(MEMORY_GONE) | BIT(DESCRIPTORS_GONE) | BIT(DISK_FULL))

extern const struct fault_kind {
    const char *name;
    int error;
} fault_kinds[FAULT_COUNT];

extern const struct call {
    const char *name;
    int number;
    unsigned faults;
    unsigned (*more_faults)(const struct seccomp_notif *); /* that depend on its arguments */
} calls[];
extern const size_t call_count;

size_t call_index(int number);

/* The errors that this very call could return, as bits. */
unsigned call_faults(const struct seccomp_notif *call);

/* These return "" for any other call. The text lasts until the next time. */
const char *call_written_file(const struct seccomp_notif *call);
const char *call_new_folder(const struct seccomp_notif *call);

/* Where /proc/PID/NAME leads, or "". */
const char *link_of(unsigned pid, const char *name);
