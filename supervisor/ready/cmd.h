/* --ready cmd=SHELL: a shell command exits 0. */
#pragma once

#include "supervisor/ready/check.h"

extern const struct ready_kind ready_cmd_kind;
