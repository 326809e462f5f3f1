/* The backend whose sandboxes are containers, on Docker or Podman. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend docker_backend;
