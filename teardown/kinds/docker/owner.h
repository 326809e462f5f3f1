/* Deciding from the journal who owns a container, network or volume. */
#pragma once

#include "teardown/kinds/docker/release.h"

enum owner {
    OWNER_UNRELATED, /* nothing ties it to the run */
    OWNER_EARLIER,   /* it matches, and was there before the run */
    OWNER_UNPROVED,  /* a volume that matches, and whose data may be someone else's */
    OWNER_DOUBTED,   /* it matches, and only --force can settle whose it is */
    OWNER_RUN,
};

/* `known` is what earlier looks found to be the run's. For OWNER_DOUBTED, sets `*doubt` to the
 * reason, to be freed. */
enum owner docker_owner(struct docker_release *release, struct volume_probe *probe,
                        const struct resources *known, enum docker_type type,
                        const struct json *object, char **doubt);

/* Adds the names of the volumes that the relay saw being made. */
void docker_relayed_volumes(const struct docker_ledger *ledger, struct texts *names);
