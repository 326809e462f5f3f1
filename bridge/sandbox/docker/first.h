/* The container's first process: a shell that lasts until it reads the end of its stdin. */
#pragma once

#include "bridge/sandbox/docker/client.h"

/* Call before the start. Holds that stdin open until this process ends. */
int first_attach(struct sandbox *sandbox, struct error *error);
