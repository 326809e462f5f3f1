/* The processes of a container: from /proc if it runs on this machine, else from the engine. */
#pragma once

#include "bridge/docker/engine.h"
#include "helper/process/process.h"

struct top_row {
    struct process process; /* from another machine, its start is up to a second late */
    pid_t session;
    unsigned long long stack; /* where it begins, which a fork shares; 0 if that is hidden */
    bool is_exec;             /* set by top_mark_execs() */
};

/* Start from {0}. Pids are those of the engine's host, and zombies are left out. */
struct top {
    struct top_row *rows;
    size_t count;
    pid_t init;
    usec_t started;   /* since 1970, by the engine's clock; or -1 */
    bool is_here;     /* the pids mean the same to this process */
    bool shares_pids; /* with the host or another container, so its orphans do not go to `init` */
};

#define AUTO_TOP __attribute__((cleanup(top_free))) struct top

void top_free(struct top *top);

/* A container that has stopped or gone has no rows. */
int top_read(struct docker_engine *engine, const char *container, struct top *top,
             struct error *error);

/* Marks the rows that the engine names as the container's running execs. */
int top_mark_execs(struct docker_engine *engine, const char *container, struct top *top,
                   struct error *error);

/* NULL if the container has no such process. */
const struct top_row *top_find(const struct top *top, pid_t pid);
