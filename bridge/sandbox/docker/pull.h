/* Getting a sandbox's image from its registry. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Tells of its progress, and gives up once the run is ending. */
int pull_image(struct sandbox *sandbox, struct error *error);
