/* A trial's --setup and --prepare, which run before its command and are no part of its usage. */
#pragma once

#include "supervisor/run/run.h"

/* What a trial's run tells the batch once its --setup has succeeded. */
#define EVENT_NAME_SET_UP "set_up"

extern const struct attachment hooks_attachment;
