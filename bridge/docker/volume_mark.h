/* A volume has no id but its name, which a later volume can take. Its mark tells the two apart. */
#pragma once

#include "bridge/docker/objects.h"
#include "helper/base/texts.h"

enum volume_match {
    VOLUME_SAME,
    VOLUME_OTHER,
    VOLUME_UNSURE, /* before Docker 23, the creation time moves whenever a file is added */
};

/* The mark of a volume from a list or an inspection, to be freed. It has no spaces. */
char *volume_generation(const struct docker_engine *engine, const struct json *volume);

/* Whether `volume` is the one that had this mark. May ask the engine. */
enum volume_match volume_compare(const struct docker_engine *engine, const struct json *volume,
                                 const char *generation);

/* The time of day, from the clock that stamps files. */
usec_t volume_clock(void);

/* The volume's creation time, in whole seconds; -1 on an engine where writing moves that time. */
usec_t volume_fixed_time(const struct docker_engine *engine, const struct json *volume);

/* Adds the events that the engine remembers, each as JSON. `until` must not be in its future. */
void volume_past_events(const struct docker_engine *engine, usec_t since, usec_t until,
                        const char *filters, struct texts *events);
