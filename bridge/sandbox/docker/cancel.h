/* Ending one command in a container that stays. Engines have no route for that. */
#pragma once

#include "bridge/sandbox/backend.h"

/* The backend's cancel. */
enum sandbox_presence cancel_command(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error);
