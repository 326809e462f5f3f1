/* What `custody doctor` says about the Docker engine that a run would use. */
#pragma once

#include <stdbool.h>

#include "helper/base/error.h"

struct docker_probe {
    char *endpoint;    /* such as unix:///var/run/docker.sock; NULL if none could be found */
    char *version;     /* the engine's own; NULL unless it answered */
    char *api_version; /* the one agreed on; NULL unless it answered */
    bool absent;       /* its socket does not exist */
    struct error problem;
};

/* Fills in `probe`, which must be freed in any case. Returns 0 if the engine answered; otherwise a
 * negative errno, and `problem` says why and what to do. */
int docker_probe(struct docker_probe *probe);
void docker_probe_free(struct docker_probe *probe);
