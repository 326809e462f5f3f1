/* A round's surroundings: its folder, cgroup and canaries, and custody started among them. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "tests/chaos/plan.h"

#define IMAGE "custody-test:plain"

/* Files in the round's folder. The lock is held by the escape and all its descendants. */
#define RECEIPT "receipt.json"
#define LOCK "lock"
#define CONTAINER_UP "container"
#define FINISHED "finished"
#define LOG "log"

struct stage {
    const struct plan *plan;
    char folder[32];
    char cgroup[PATH_MAX]; /* "" if there is none */
    char container[64];
    int canaries[2]; /* sockets whose other ends they hold; -1 for one that is not there */
    int input;       /* the command exits when this is closed */
    pid_t front;
};

/* Makes this process a subreaper in a new folder. Returns once custody is being executed. */
void stage_open(struct stage *stage, const struct plan *plan, const struct means *means);

/* Starts `custody sweep` as the run's user. */
pid_t stage_start_sweep(const struct stage *stage);

/* Ends the canaries. Returns whether all were still alive. */
bool stage_dismiss_canaries(struct stage *stage);

/* Removes whatever the round has left. */
void stage_close(struct stage *stage);
