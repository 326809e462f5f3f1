/* The backend that is an instance of Apptainer, or of Singularity. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend apptainer_backend;
