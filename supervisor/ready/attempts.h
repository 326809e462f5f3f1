/* The pace of a check that starts a process for each attempt. */
#pragma once

#include "supervisor/ready/check.h"

struct ready_attempts {
    usec_t began;
    usec_t timeout; /* of the next one */
    bool has_failed;
};

struct ready_attempts ready_attempts_begin(void);

/* Notes that one failed with the negative errno `result`, and returns when the next is due. */
usec_t ready_attempts_fail(struct ready_attempts *attempts, int result);
