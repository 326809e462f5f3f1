/* Modal through its own Python SDK, as a plugin that custody carries. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend direct_backend;

/* Whether the credentials that it needs are set. */
bool direct_is_configured(void);
