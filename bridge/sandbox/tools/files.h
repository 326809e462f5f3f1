/* The tools that move files. */
#pragma once

#include "bridge/sandbox/tools/tools.h"

/* read PATH: prints a file's bytes. */
extern const struct tool read_tool;
