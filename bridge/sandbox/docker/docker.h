/* The backend whose sandboxes are containers, on Docker or Podman. */
#pragma once

#include "bridge/sandbox/backend.h"

#define DOCKER_DEFAULT_PIDS 256

extern const struct sandbox_backend docker_backend;
