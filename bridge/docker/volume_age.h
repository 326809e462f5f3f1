/* Telling afterwards whether the engine made a volume's folder, or took over one that was there.
 * Its own creation time does not tell, since taking a folder over can reset that. */
#pragma once

#include "bridge/docker/volume_probe.h"

/* The start of a run. Either time is 0 if it is not known. */
struct volume_start {
    usec_t here; /* by volume_clock() */
    usec_t at_engine;
};

/* Sets `*is_new` if the folder was made after the start, and not ahead of the volume. Fails if
 * the folder's age cannot be learned. */
int volume_check_age(struct volume_probe *probe, const struct json *volume,
                     struct volume_start start, bool *is_new, struct error *error);

/* The engine's time of day in its answer to docker_ask_identity(), or 0. */
usec_t volume_engine_clock(const struct docker_call *identity);
