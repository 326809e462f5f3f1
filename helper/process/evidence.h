/* What a person needs in order to find the source of a leaked process, read while it is alive. */
#pragma once

#include "helper/process/process.h"

/* Start from {0}. What is empty or NULL could not be read. Nothing in it is masked. */
struct evidence {
    struct texts argv;
    char *directory;
    usec_t age;
    struct texts ports; /* the TCP ports that it listens on, in decimal */
};

void evidence_gather(const struct process *process, struct evidence *evidence);
void evidence_copy(struct evidence *copy, const struct evidence *evidence);
void evidence_free(struct evidence *evidence);
