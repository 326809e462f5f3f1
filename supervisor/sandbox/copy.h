/* One copy between this machine and a sandbox: a tool runs there, and its other half here. */
#pragma once

#include "helper/base/clock.h"
#include "helper/tar/unpack.h"

/* As the local path: the bytes of one file, on stdin or stdout. */
#define COPY_STREAM "-"

struct copy {
    bool is_outward;
    char *here;
    char *there;
    struct tar_destination destination; /* of an outward one, once it is open */

    /* Runs the tool on descriptors 0, 1 and 2, in a process forked for it. Returns its status, or a
     * negative errno. `directory` is where to run it, or NULL for where commands run. */
    int (*run_tool)(void *context, char **argv, const char *directory, struct error *error);
    void *context;

    int progress_fd; /* where to show progress, if that is a terminal; or -1 */
    int interrupt;   /* the copy is given up once this is readable; or -1 */
    usec_t deadline;
};

#define COPY_NONE                                                                                  \
    ((struct copy){.destination.folder = -1, .progress_fd = -1, .interrupt = -1, .deadline = NEVER})

#define AUTO_COPY __attribute__((cleanup(copy_free))) struct copy
void copy_free(struct copy *copy);

/* Must come before copy_run(). Fixes where an outward copy goes: see struct tar_destination. */
int copy_open(struct copy *copy, struct error *error);

int copy_run(struct copy *copy, struct error *error);
