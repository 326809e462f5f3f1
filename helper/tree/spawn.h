/* Starting a command as the leader of its own process group. The caller is single-threaded and
 * has its signals blocked. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"
#include "helper/cgroup/cgroup.h"
#include "helper/process/private.h"

#include <sys/types.h>

#define SPAWN_MAX_PLACED 4

struct spawn {
    char *const *argv;
    const struct texts *environment;
    const char *directory; /* NULL to stay here */

    /* Descriptors to put in place. All else that was inherited is passed on. */
    struct {
        int source;
        int target;
    } placed[SPAWN_MAX_PLACED];
    size_t placed_count;

    /* With `kept_only`, nothing inherited above stderr is passed on but `kept`. */
    bool kept_only;
    const int *kept;
    size_t kept_count;

    /* Variables that address this pid, as in socket activation, are readdressed to the command. */
    pid_t stands_in_for;

    uint64_t tag; /* see process_tag_of_run(); 0 for none */

    bool keep_ignored; /* an ignored HUP, INT or QUIT stays ignored */
    int terminal;      /* a terminal whose foreground it takes, or -1 */
    int cgroup;        /* the directory of a cgroup to be born in, or -1 */
    const struct cgroup_entry *cgroup_entries;
    size_t cgroup_entry_count;

    const struct private_namespaces *namespaces; /* to enter, or NULL */

    /* Runs next in the new process. It may fork, and return only in the process that is to be
     * the command, which must then be the caller's child too. */
    int (*enter)(void *context, struct error *error);
    /* Runs just before the command is executed. */
    int (*confine)(void *context, struct error *error);
    void *context;

    /* If set, runs in place of a program, with every signal blocked and with all the caller's
     * descriptors, and returns the status to exit with. */
    int (*body)(void *context);
    void *body_context;

    /* Gets the pid before the command runs. In shared memory, it outlasts the caller. */
    pid_t *pid;
    /* If set, gets the time just before a program is executed. It must be in shared memory. */
    usec_t *began;
};

enum spawn_result {
    SPAWN_STARTED,
    SPAWN_NO_CGROUP,      /* it could not be put in the cgroup, and nothing was run */
    SPAWN_SETUP_FAILED,   /* nothing was run */
    SPAWN_NOT_EXECUTABLE, /* the program is there, but cannot be executed */
    SPAWN_NOT_FOUND,
};

/* Does nothing for a negative `source`. */
void spawn_place(struct spawn *spawn, int source, int target);

/* Returns once the command is executing. After a failure no child is left to be reaped. */
enum spawn_result spawn_start(const struct spawn *spawn, struct error *error);

/* The last step alone: executes the command in this very process. Returns only on failure. */
enum spawn_result spawn_execute(const struct spawn *spawn, struct error *error);
