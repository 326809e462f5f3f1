/* --cleanup: commands that the release runs. */
#pragma once

#include "supervisor/run/run.h"

extern const struct attachment cleanup_attachment;
