/* The custody-static on this machine, which a backend puts into its sandbox. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"

/* Its path, to be freed: CUSTODY_STATIC, or else this program or the one beside it. NULL if there
 * is none, or if that variable is empty. */
char *static_program_path(void);

/* Reads the program at that path, less its symbols and debugging data, which may be most of it. */
int static_program_read(const char *path, struct buf *program, struct error *error);

/* Whether it runs on an architecture, named as by `uname -m` or by Docker. */
bool static_program_runs_on(const char *architecture);
