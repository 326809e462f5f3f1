/* A --setup or --prepare on this machine. It is a run of its own inside the trial's, so it has its
 * own cgroup and journal entry, and its release is over before the trial's command starts. */
#pragma once

#include "supervisor/run/run.h"

/* In memory that the hook's run shares with the trial's keeper. */
struct hook_result {
    bool is_known; /* false if the run was interrupted */
    int status;
    struct error problem; /* what follows the hook's name in a message, unless `status` is 0 */
    struct error said;    /* custody's own lines, such as what it had to remove */
};

struct hook_job {
    const struct run *trial;
    const char *shell;
    bool is_setup;
    int output; /* for both of its streams */
    struct hook_result *result;
};

/* For a fork of the trial's keeper. */
_Noreturn void hook_run(struct hook_job *job);
