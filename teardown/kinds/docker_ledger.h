/* What the journal says of a run's Docker holding: the records, and their reading. */
#pragma once

#include "helper/base/texts.h"
#include "teardown/journal.h"
#include "teardown/kind.h"
#include "teardown/kinds/docker_selector.h"

#define DOCKER_KIND_NAME "docker"

/* Start from {0}. */
struct docker_ledger {
    struct docker_endpoint endpoint;
    char *unusable; /* why no request can ever be made to the endpoint; or NULL */
    bool absent;    /* its socket did not exist at the start */
    char *identity; /* the engine's; NULL until it has answered */

    bool has_baseline;                 /* the engine told what it had before the command started */
    struct texts before[DOCKER_TYPES]; /* the ids of that, as far as a selector could match it */

    struct selector *selectors; /* their strings are borrowed */
    size_t selector_count;
};

#define AUTO_LEDGER __attribute__((cleanup(docker_ledger_free))) struct docker_ledger

void docker_ledger_free(struct docker_ledger *ledger);

/* Adds a selector. One that is filled in takes the place of its own unfilled template. */
void docker_ledger_add(struct docker_ledger *ledger, struct selector selector);

/* Writes all of it, with one sync. */
int docker_ledger_write(const struct docker_ledger *ledger, struct journal *journal,
                        struct error *error);

/* Write what was learned later. */
int docker_ledger_write_selectors(const struct docker_ledger *ledger, struct journal *journal,
                                  struct error *error);
int docker_ledger_write_identity(const struct docker_ledger *ledger, struct journal *journal,
                                 struct error *error);

/* The holding must outlive the ledger. */
void docker_ledger_read(struct docker_ledger *ledger, const struct holding *holding);
