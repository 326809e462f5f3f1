/* A program that custody uses for a while, such as ssh. It has no terminal and none of custody's
 * descriptors, and it ends, with all that it started, when it is stopped or the process that
 * started it dies. */
#pragma once

#include <sys/types.h>

#include "helper/base/error.h"
#include "helper/base/texts.h"

struct coprocess {
    pid_t reaper_pid; /* the caller's child, and the subreaper above the program */
    int line;
};

struct tethered {
    char *const *argv;
    const struct texts *environment;
    int stream;      /* its stdin and stdout */
    int stderr_fd;   /* its stderr, which is also told if it cannot be executed */
    int stream_fd;   /* if set, `stream` goes there: stdin is empty, and stdout joins stderr */
    bool is_outside; /* only for detached_shell_start() */
};

/* The descriptors stay the caller's to close. */
int coprocess_start(struct coprocess *coprocess, const struct tethered *program,
                    struct error *error);

/* The caller's ends of a program's descriptors. */
struct coprocess_ends {
    int stream;
    int stderr_fd; /* never blocks either side, since nobody may be reading it */
};

/* The same, with new descriptors in place of those in `program`. The caller closes `ends`. */
int coprocess_open(struct coprocess *coprocess, struct tethered program,
                   struct coprocess_ends *ends, struct error *error);

/* A shell that is no descendant of its user, for starting what must outlive a run. It runs what
 * comes on its stream. */
struct detached_shell {
    struct coprocess coprocess; /* reaper_pid is 0 until the shell has been started */
    struct coprocess_ends ends;
};

/* Only a process that is not yet a subreaper can do this. Its forks may use the shell. */
int detached_shell_start(struct detached_shell *detached_shell, struct error *error);

/* Ends the shell. What it started is killed too, unless it `stays`. Returns once that is done. */
void detached_shell_dismiss(const struct detached_shell *detached_shell, bool stays);

bool coprocess_has_ended(const struct coprocess *coprocess);

/* Kills what is left of it. The caller has no child of it afterwards. Returns the program's wait
 * status, or -1 if it never ran or something of it could not be killed. */
int coprocess_stop(struct coprocess *coprocess);
