/* Modal through a tool gateway. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend managed_backend;

/* Whether the credentials that it needs are set. */
bool managed_is_configured(void);
