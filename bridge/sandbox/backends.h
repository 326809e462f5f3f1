/* The backends that there are. */
#pragma once

#include "bridge/sandbox/backend.h"

/* A built-in one by name or alias, or the plugin backend if custody-backend-NAME is on PATH. The
 * message for an unknown one lists them all. */
const struct sandbox_backend *backend_find(const char *name, struct error *error);

/* The one that a journal entry names. A plugin's handle says where its program is. */
const struct sandbox_backend *backend_recorded(const char *name);

bool backend_honours(const struct sandbox_backend *backend, const char *option);

/* The one that made a sandbox whose handle was read from the journal. */
const struct sandbox_backend *backend_of(const struct sandbox *sandbox);
