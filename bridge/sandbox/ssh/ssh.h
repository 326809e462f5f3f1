/* The backend that is an account on another machine, reached with the system's OpenSSH. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend ssh_backend;
