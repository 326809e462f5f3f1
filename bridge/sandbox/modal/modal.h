/* Modal, which is reached through a tool gateway (managed) or with its own SDK (direct). */
#pragma once

#include "bridge/sandbox/backend.h"

enum modal_mode {
    MODAL_AUTO,
    MODAL_MANAGED,
    MODAL_DIRECT,
};

/* Ended by NULL. Each of the two backends puts its own in the handle, as "mode". */
extern const char *const modal_mode_names[];

/* It only chooses one of the two. */
extern const struct sandbox_backend modal_backend;

/* The one that made a sandbox. */
const struct sandbox_backend *modal_backend_of(const struct sandbox *sandbox);
