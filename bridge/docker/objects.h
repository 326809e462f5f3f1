/* Containers, networks and volumes: the requests about them, and what the replies say. */
#pragma once

#include "bridge/docker/engine.h"

/* In the order in which they can be removed. */
enum docker_type {
    DOCKER_CONTAINER,
    DOCKER_NETWORK,
    DOCKER_VOLUME,
    DOCKER_TYPES,
};

/* "container", "network" or "volume". */
const char *docker_type_name(enum docker_type type);

/* The type with that name, or DOCKER_TYPES. */
enum docker_type docker_type_named(const char *name);

/* Asks for those, in any state, that the engine's `filter` finds for `value`; for all if `value` is
 * NULL. Engines filter loosely and each in its own way, so compare what comes back. */
struct docker_call *docker_ask_list(struct docker_calls *calls, enum docker_type type,
                                    const char *filter, const char *value);

/* Reads the answer: the first object, or NULL. Each one is sure to have an id. */
int docker_listed(const struct docker_engine *engine, const struct docker_call *call,
                  enum docker_type type, const struct json **first, struct error *error);

struct docker_call *docker_ask_inspect(struct docker_calls *calls, enum docker_type type,
                                       const char *id);

/* Reads the answer: the object, which is sure to have an id, or NULL if there is none. */
int docker_inspected(const struct docker_engine *engine, const struct docker_call *call,
                     enum docker_type type, const struct json **object, struct error *error);

/* Asks for a removal. A container is killed first, and may take its anonymous volumes along. */
struct docker_call *docker_ask_remove(struct docker_calls *calls, enum docker_type type,
                                      const char *id, bool with_volumes);

/* Whether the answer is that someone else's removal of it is still under way. */
bool docker_removal_in_progress(const struct docker_call *call);

/* These read an object from a list or from an inspection. */

/* The full id; for a volume, its name. */
const char *docker_object_id(enum docker_type type, const struct json *object);

/* The name without a leading slash, or NULL. */
const char *docker_object_name(const struct json *object);

/* A container's image as it was asked for, and its state, such as "running"; or NULL. */
const char *docker_container_image(const struct json *container);
const char *docker_container_state(const struct json *container);

/* The value of its label `key`, or NULL. */
const char *docker_object_label(const struct json *object, const char *key);

/* Whether it has `label`, which is KEY=VALUE. */
bool docker_object_has_label(const struct json *object, const char *label);

/* Whether a container could be called `name`. */
bool docker_name_is_possible(const char *name);

/* Whether `name` has the form that engines give to anonymous volumes. */
bool docker_name_is_generated(const char *name);

/* An RFC 3339 time as microseconds since 1970, or -1. */
usec_t docker_parse_time(const char *text);
