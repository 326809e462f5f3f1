/* The state of one release of a Docker holding, shared by the code that lists and the code that
 * removes. */
#pragma once

#include "teardown/kinds/docker/ledger.h"

/* How long the engine may go without progress. Podman lets a container take 10 seconds to stop. */
#define DOCKER_TIMEOUT (15 * SECOND)

/* What is left once a removal has used that up: enough to see what remains. */
#define DOCKER_LAST_TIMEOUT (3 * SECOND)

struct docker_release {
    const struct release_context *context;
    struct docker_ledger ledger;
    struct docker_engine engine;
    bool connected;
    int64_t builds_awaited; /* when that wait began, on process_clock(); or 0 */
    bool gave_up;           /* a removal timed out, so no other is tried */
    struct texts borrowers; /* containers that hold volumes which must outlive them */
    struct texts restored;  /* volumes whose folders an earlier look found to be older than they */
    struct texts notices;   /* for the user, of what is kept though the user did not ask for that */
    struct resources attempts; /* what was to be removed, each with the reason it may remain */
};

/* Why a new match of this selector cannot be shown to be the run's; NULL if it can. */
const char *docker_doubt(const struct docker_ledger *ledger, const struct selector *selector,
                         enum release_occasion occasion);

/* Asks the engine for all that the selectors match and for each resource in `known`, and adds what
 * is there to `found`. After a failure, `found` holds what could be established all the same. */
int docker_survey(struct docker_release *release, const struct resources *known,
                  struct resources *found, struct error *error);

/* Removes containers, then networks, then volumes. */
void docker_remove(struct docker_release *release, struct resource *const *resources, size_t count);
