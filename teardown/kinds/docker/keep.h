/* Which of the run's resources stay, by --docker-keep or for the sake of someone's data. */
#pragma once

#include "bridge/docker/objects.h"
#include "helper/base/texts.h"
#include "teardown/resource/resource.h"

/* Start from {.rules = ..., .notices = ...}. */
struct keeping {
    const struct texts *rules;
    struct texts *notices;
    struct texts in_use[DOCKER_TYPES]; /* the names of what kept containers need */
};

void keeping_free(struct keeping *keeping);

/* Marks `resource` as kept, and returns true, if a rule matches its `object` or a kept container
 * uses it. Containers must be offered first. */
bool keeping_applies(struct keeping *keeping, enum docker_type type, const struct json *object,
                     struct resource *resource);

/* Keeps the networks and volumes that a container uses. */
void keeping_note_needs(struct keeping *keeping, const struct json *container);

/* Marks a resource as kept though the user did not ask for that, and adds a notice. Takes `why`
 * over. */
void keeping_spare(struct keeping *keeping, struct resource *resource, char *why);
