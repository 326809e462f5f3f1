/* What a runner, which attends one command, and its client say on the control channel: the client a
 * job and then requests, the runner reports. Both are the same version of custody on the same
 * architecture, so structures go as they are. */
#pragma once

#include <sys/ioctl.h>

#include "bridge/sandbox/backend.h"

enum runner_channel {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_CONTROL,
    CHANNEL_COUNT,
};

struct runner_job {
    struct sandbox_command command;
    const char *default_user;
    const char *default_directory;
    bool only_kills; /* it runs nothing, and kills what has the command's tag */
    bool merges_streams;
    bool sandbox_stays;              /* after the command, and so do its daemons */
    bool is_direct[CHANNEL_CONTROL]; /* the command gets that channel itself, and no pipe */
    struct winsize size;
};

enum request_type {
    REQUEST_PASS,    /* a signal for the command alone */
    REQUEST_END,     /* a signal for all its processes, which are then waited for */
    REQUEST_KILL,    /* the end of the channel means this too */
    REQUEST_RESIZE,  /* of its terminal */
    REQUEST_RELEASE, /* what it has left running may stay */
};

struct runner_request {
    uint16_t type;
    uint16_t signal;
    struct winsize size;
};

/* One is sent before the command starts, one when it has ended, and one more if what it left is
 * then ended too. */
struct runner_report {
    int32_t has_ended;
    int32_t has_leftovers;
    int32_t status; /* as a shell would give it; negative if it could not be run */
    int64_t cpu;
    int64_t largest;
    int64_t sampled;
    int64_t wall;
    int64_t oom_kills;
    struct error problem; /* why not; or else which processes were cut off, if any */
};

int job_send(int control, const struct runner_job *job);

/* The job points into `texts` and `environment`. Its argv is the rest of `texts`. */
int job_receive(int control, struct runner_job *job, struct texts *texts,
                struct texts *environment);

/* Returns false at the end of the channel. */
bool request_receive(int control, struct runner_request *request);

/* Reads what has come of a report into `partial`. Returns 1 if that completes one, which is then in
 * `report` with each member in its range; 0 if not yet; and a negative errno at the end. */
int report_receive(int control, struct buf *partial, struct runner_report *report);
