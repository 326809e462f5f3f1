/* Which volumes the run makes, decided as they are made. */
#pragma once

#include "bridge/docker/objects.h"
#include "bridge/docker/relay/relay.h"

/* Stands for the request of an anonymous volume, which has no label. */
#define VOLUMES_NO_REQUEST "-"

/* One connection's means of asking. The engine must have been reached. */
struct volumes {
    const struct relay *relay;
    struct docker_engine *engine;
    char **root; /* see volume_folder_is_absent() */
};

/* Before a volume is created with the body `create`: returns 1, having told so, if it will be new.
 */
int volumes_check_fresh(const struct volumes *volumes, const struct json *create,
                        const char *request, struct error *error);

/* The value of RELAY_NEW_VOLUME, "REQUEST MARK NAME", to be freed. NULL unless `volume` came of
 * that request and has all its data to itself. */
char *volumes_describe_new(const struct docker_engine *engine, const struct json *volume,
                           const char *request);

/* Tells of the volume, if volumes_describe_new() does. */
int volumes_tell_new(const struct volumes *volumes, const struct json *volume, const char *request);

/* Tells of the anonymous volumes of a container that has just been made. */
int volumes_tell_anonymous(const struct volumes *volumes, const struct json *container);

/* `create` is the body of a request to create a container. */
bool volumes_are_named(const struct json *create);

/* The engine would make a missing named volume on the spot, unseen. So the relay makes it first. */
int volumes_create_missing(const struct volumes *volumes, const struct json *create,
                           struct error *error);
