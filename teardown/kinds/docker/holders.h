/* An anonymous volume can be found only through its container. When Compose recreates one, the new
 * container takes the old one's volumes over, and to remove it would be to lose them. */
#pragma once

#include "teardown/kinds/docker/keep.h"
#include "teardown/kinds/docker/release.h"

/* The containers that are to be removed, borrowed from the engine's replies. Free `items`. */
struct docker_holders {
    const struct json **items;
    size_t count;
};

void docker_holders_note(struct docker_holders *holders, const struct json *container);

/* Keeps each that is the last to hold an anonymous volume which the run did not make. */
int docker_holders_keep(const struct docker_holders *holders, struct docker_release *release,
                        struct keeping *keeping, struct resources *found, struct error *error);
