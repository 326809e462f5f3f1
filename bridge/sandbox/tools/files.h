/* The tools that move files. */
#pragma once

#include "bridge/sandbox/tools/tools.h"

/* pack PATH: prints a file or a tree as a tar archive. */
extern const struct tool pack_tool;

/* unpack DESTINATION NAME: extracts such an archive, as tar_unpack() does. */
extern const struct tool unpack_tool;

/* read PATH: prints a file's bytes. */
extern const struct tool read_tool;

/* write PATH: puts its input in a file, and makes the folders that are missing. */
extern const struct tool write_tool;
