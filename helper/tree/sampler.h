/* The memory of a whole tree where no cgroup counts it, by adding up its processes now and then. */
#pragma once

#include "helper/tree/tree.h"

/* Short enough for two samples of what is held for half a second. */
#define SAMPLE_INTERVAL (200 * MILLISECOND)

struct sampler {
    usec_t due;   /* or NEVER */
    int64_t peak; /* in bytes. A lone process is not sampled, since the kernel keeps its peak */
};

/* Takes a sample, and sets when the next is due. */
void sampler_look(struct sampler *sampler, const struct tree *tree);
