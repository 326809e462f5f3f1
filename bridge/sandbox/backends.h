/* The backends that there are. */
#pragma once

#include "bridge/sandbox/backend.h"

/* A built-in one by name or alias, or the plugin backend if custody-backend-NAME is on PATH. The
 * message for an unknown one lists them all. */
const struct sandbox_backend *backend_find(const char *name, struct error *error);

/* The names of the built-in ones, with commas between. */
void backend_add_names(struct buf *out);

bool backend_honours(const struct sandbox_backend *backend, const char *option);

/* The one that made a sandbox whose handle was read from the journal. */
const struct sandbox_backend *backend_of(const struct sandbox *sandbox);
