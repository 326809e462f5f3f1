/* A program that custody uses for a while, such as ssh. It has no terminal and none of custody's
 * descriptors, and it ends, with all that it started, when it is cut loose or its user dies. */
#pragma once

#include <sys/types.h>

#include "helper/base/error.h"
#include "helper/base/texts.h"

struct tether {
    pid_t minder; /* the caller's child, and the subreaper above the program */
    int line;
};

struct tethered {
    char *const *argv;
    const struct texts *environment;
    int stream;      /* its stdin and stdout */
    int complaints;  /* its stderr, which is also told if it cannot be executed */
    int stream_fd;   /* if set, `stream` goes there: stdin is empty, and stdout joins stderr */
    bool is_outside; /* only for outsider_start() */
};

/* The descriptors stay the caller's to close. */
int tether_start(struct tether *tether, const struct tethered *program, struct error *error);

/* The caller's ends of a program's descriptors. */
struct tether_ends {
    int stream;
    int complaints; /* never blocks either side, since nobody may be reading it */
};

/* The same, with new descriptors in place of those in `program`. The caller closes `ends`. */
int tether_open(struct tether *tether, struct tethered program, struct tether_ends *ends,
                struct error *error);

/* A shell that is no descendant of its user, for starting what must outlive a run. It runs what
 * comes on its stream. */
struct outsider {
    struct tether tether; /* its minder is 0 if there is none */
    struct tether_ends ends;
};

/* Only a process that is not yet a subreaper can do this. Its forks may use the shell. */
int outsider_start(struct outsider *outsider, struct error *error);

/* Ends the shell. What it started is killed too, unless it `stays`. Returns once that is done. */
void outsider_dismiss(const struct outsider *outsider, bool stays);

bool tether_has_ended(const struct tether *tether);

/* Kills what is left of it. The caller has no child of it afterwards. Returns the program's wait
 * status, or -1 if it never ran or something of it could not be killed. */
int tether_cut(struct tether *tether);
