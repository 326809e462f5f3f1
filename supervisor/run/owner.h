/* The process whose end releases the run. */
#pragma once

#include "helper/process/process.h"

/* Start from NO_OWNER. */
struct owner {
    struct process process; /* with pid 0 if there is none */
    int fd;                 /* readable once it has ended; -1 where pidfds are refused */
};

#define NO_OWNER ((struct owner){.fd = -1})

/* `choice` is a pid or "parent". One that has already ended is refused. */
int owner_find(struct owner *owner, const char *choice, struct error *error);

/* When it must next be looked at: NEVER, unless there is no descriptor to wait on. */
usec_t owner_next_look(const struct owner *owner);

/* True once, when it has ended. */
bool owner_has_ended(struct owner *owner);
