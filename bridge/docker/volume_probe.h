/* Looks at the folders of volumes that are on another host, or that only root may read. An engine
 * shows what a container mounts even if it never starts, so one is made that mounts them all. */
#pragma once

#include "bridge/docker/objects.h"

/* Start from {.engine = ..., .run = ...}. The container is made on first use. */
struct volume_probe {
    struct docker_engine *engine;
    const char *run;
    char *container; /* its id */
    char *problem;   /* why there is none */
};

/* When a volume's folder and the folder of data inside that were last changed, by the engine's
 * clock. */
int volume_probe_times(struct volume_probe *probe, const struct json *volume, usec_t *folder,
                       usec_t *data, struct error *error);

/* Whether the volume is seen to hold no file. Only after volume_probe_times() has succeeded. */
bool volume_probe_is_empty(const struct volume_probe *probe, const struct json *volume);

/* Removes the container. If that fails, returns its id, to be freed. */
char *volume_probe_close(struct volume_probe *probe);
