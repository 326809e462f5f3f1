/* Modal through a tool gateway. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend managed_backend;
