/* A short command that custody runs for itself, to its end, leaving nothing of it behind. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"
#include "helper/mask/tail.h"
#include "helper/process/child_call.h"
#include "helper/process/private.h"
#include "helper/process/privileges.h"

struct bounded_command {
    char *const *argv;
    const struct texts *environment;
    const char *directory; /* NULL to stay here */
    usec_t timeout;
    struct tail *output; /* gets its stdout and stderr */
    int stdout_fd;       /* if above 0, it gets its stdout instead */
    int kept_fd; /* a descriptor that stays open until it is over, even if the caller dies; or 0 */
    int directory_fd; /* if above 0, a descriptor that `directory` is reached through */
    const struct privileges *privileges;         /* those that it gives up; or NULL */
    const struct private_namespaces *namespaces; /* those that it enters; or NULL */
    uint64_t tag;                                /* see process_tag_of_run(); 0 for none */
    bool ends_with_caller; /* or once the caller closes the job's `supervisor` */
};

/* A command that is under way. Its supervisor is the caller's child, and leads a process group. */
struct bounded_job {
    struct child_call supervisor;
    int output; /* it ends when the supervisor does */
};

#define BOUNDED_JOB_NONE ((struct bounded_job){.supervisor = CHILD_CALL_NONE, .output = -1})

/* Returns 0 if it exited 0 in time and all that it started is gone; else the error says why. */
int bounded_command_run(const struct bounded_command *command, struct error *error);

/* The same in steps, for a caller that must not block. It reaps the supervisor itself. */
int bounded_job_start(struct bounded_job *job, const struct bounded_command *command,
                      struct error *error);

/* Reads the output that is waiting, or else waits for some. Returns false at its end. */
bool bounded_job_read(const struct bounded_job *job, struct tail *output);

/* Once the supervisor has exited: closes the job, and returns what bounded_command_run() would. */
int bounded_job_finish(struct bounded_job *job, struct error *error);
