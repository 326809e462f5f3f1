/* Making a sandbox at Daytona, or starting the one that holds a run's kept files. */
#pragma once

#include "bridge/sandbox/backend.h"

int daytona_check_settings(const struct sandbox_settings *settings, struct error *error);
int daytona_create(struct sandbox *sandbox, struct error *error);
