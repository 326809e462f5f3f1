/* --docker-keep: which of the run's things stay. */
#pragma once

#include "bridge/docker/objects.h"
#include "helper/base/texts.h"
#include "teardown/thing.h"

/* Start from {.rules = ...}. */
struct keeping {
    const struct texts *rules;
    struct texts in_use[DOCKER_TYPES]; /* the names of what kept containers need */
};

void keeping_free(struct keeping *keeping);

/* Marks `thing` as kept, and returns true, if a rule matches its `object` or a kept container uses
 * it. Containers must be offered first. */
bool keeping_applies(struct keeping *keeping, enum docker_type type, const struct json *object,
                     struct thing *thing);
