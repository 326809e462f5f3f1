/* All the containers, networks and volumes that an engine has. */
#pragma once

#include "teardown/kinds/docker/ledger.h"
#include "teardown/resource/resource.h"

#define INVENTORY_TIMEOUT (8 * SECOND)

/* Start from {0}. */
struct docker_inventory {
    /* RESOURCE_KEPT if a run's label, a --docker-keep or the engine itself accounts for it; else
     * RESOURCE_UNKNOWN. */
    struct resources resources;
    char *engine_fingerprint; /* tells this engine from another; or NULL */
};

#define AUTO_INVENTORY __attribute__((cleanup(docker_inventory_free))) struct docker_inventory

void docker_inventory_free(struct docker_inventory *inventory);

/* Asks the ledger's engine; or, unless that is NULL, Podman's `shim`. */
int docker_inventory_take(struct docker_inventory *inventory, const struct docker_ledger *ledger,
                          const char *run, const char *shim, struct error *error);
