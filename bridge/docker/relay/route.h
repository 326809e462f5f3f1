/* Which of the Engine API's requests matter to the relay. */
#pragma once

#include "bridge/docker/objects.h"

enum route_type {
    ROUTE_OTHER,
    ROUTE_CREATE,
    ROUTE_FOREIGN_CREATE, /* in Podman's own API, whose bodies the relay cannot label */
    ROUTE_BUILD,          /* by the classic builder */
    ROUTE_BUILDKIT,
    ROUTE_COMMIT,
    ROUTE_EXEC_START,
};

/* Start from {0}. */
struct route {
    enum route_type type;
    enum docker_type creates;
    char *exec; /* its id */
    bool is_quiet;
    bool is_grpc; /* for ROUTE_BUILDKIT: a connection for calls, and not one build */
};

/* Reads the target as an engine would: with or without a version, escapes or a host. */
void route_find(struct route *route, const char *method, const char *target);
void route_free(struct route *route);

/* The target with `parameter` (NAME=VALUE, escaped) first in its query, to be freed. */
char *route_add_parameter(const char *target, const char *parameter);
