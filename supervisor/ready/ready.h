/* --ready: checks take the place of a helper's handshake, and custody writes that itself. */
#pragma once

#include "supervisor/run/run.h"

extern const struct attachment ready_attachment;
