/* `custody sandbox` and `custody exec` are runs whose command is a driver: a fork of the keeper
 * that stands in, here, for what runs inside. So signals, timeouts, masking and the receipt are
 * those of any run. */
#pragma once

#include "supervisor/run/run.h"

struct sandboxing {
    char *folder;
    int socket;                   /* where a hold listens; for `exec`, the connection to it */
    int progress_fd;              /* custody's own stderr, for a pull's progress */
    int prepare_fd;               /* takes the output of a trial's --prepare, if it has one */
    char held[RUN_ID_LENGTH + 1]; /* for `exec`, the run that holds the sandbox */
    struct error loss;            /* for `exec`, why there is no connection */
    bool has_timed_out;           /* for `exec`, while it waited for the hold to answer */
    struct detached_shell detached_shell;
};

extern const struct attachment sandbox_attachment;
extern const struct attachment exec_attachment;

static inline struct sandboxing *sandboxing_of(const struct run *run)
{
    return attachment_state(run, run->options->backend ? &sandbox_attachment : &exec_attachment);
}
