/* `custody stack`: a helper run whose command is a driver that holds the services. */
#pragma once

#include "supervisor/run/attachment.h"

extern const struct attachment stack_attachment;
