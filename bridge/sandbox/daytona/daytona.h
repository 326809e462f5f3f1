/* Daytona, through its REST API. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend daytona_backend;
