/* What appeared in an engine during a run without going through its relay. Nothing proves who owns
 * such a resource, so it is reported and never removed. */
#pragma once

#include "teardown/kinds/docker/inventory.h"

extern const struct resource_kind docker_watch_kind;

/* One holding: the run's engine, or the storage behind Podman's shim. */
struct docker_watch {
    struct journal *journal;
    struct docker_ledger ledger;
    const char *shim; /* NULL for the engine */
    /* By digest. RESOURCE_KEPT: it was there before, or someone else made it. RESOURCE_UNKNOWN: it
     * was there when the watch closed, and may be the run's. */
    struct resources seen;
    struct texts exposed; /* the run's containers that have the engine's own socket */
    char *engine_fingerprint;
    bool has_baseline;
    bool is_closed; /* nothing that appears from now on can be the run's */
};

/* Writes down that the engine, or with `shim` that, has to be checked. */
int docker_watch_record(struct journal *journal, const char *shim, struct error *error);

/* Writes down why what the run made at `path` can never be checked. */
int docker_watch_record_obstacle(struct journal *journal, const char *path, const char *obstacle,
                                 struct error *error);

/* Once a run is under way, and before it can bypass the relay: has the engine watched from now on.
 * `wake` is the watcher's eventfd. `container` is the one that has the engine's socket, or NULL. */
int docker_watch_demand(struct journal *journal, int wake, const char *container);

/* Takes in what docker_watch_demand() wrote in another process. */
void docker_watch_catch_up(struct docker_watch *watch);

/* Starts from a journal that has been read. `shim` must outlive the watch. */
void docker_watch_init(struct docker_watch *watch, struct journal *journal, const char *shim);
void docker_watch_free(struct docker_watch *watch);

/* Records what is there before the command starts. */
void docker_watch_take_baseline(struct docker_watch *watch);

/* Records that someone else made a resource; or that it has gone, so that its name is free again.
 */
void docker_watch_note(struct docker_watch *watch, enum docker_type type, const char *id,
                       bool is_others);

/* Takes an inventory, and refuses one from another engine than the baseline's. */
int docker_watch_look(const struct docker_watch *watch, struct docker_inventory *inventory,
                      struct error *error);

/* Whether an item of an inventory may be the run's. */
bool docker_watch_suspects(const struct docker_watch *watch, const struct resource *resource);

/* Once the run has no processes: records which of the inventory may be the run's. */
void docker_watch_close(struct docker_watch *watch, const struct docker_inventory *inventory);

/* Records why that could not be done, which saves the release from waiting for the engine again. */
void docker_watch_fail(struct docker_watch *watch, const char *why);
