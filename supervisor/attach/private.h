/* --private: the run's own network, IPC objects, /tmp and mounts. */
#pragma once

#include "supervisor/run/attachment.h"

extern const struct attachment private_attachment;
