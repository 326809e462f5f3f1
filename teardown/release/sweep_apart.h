/* Sweeping an inner run from a static program, which cannot itself reach Docker: the dynamic one
 * does it in a child process, and reports back in records. */
#pragma once

#include "teardown/release/sweep.h"

/* The child's first argument. It is no command for users. */
#define SWEEP_APART_COMMAND "internal-sweep"

/* As sweep_run(), for RELEASE_INNER. Only `resources` of the outcome is filled in. */
enum sweep_result sweep_apart(const struct sweep *sweep, const char *directory, const char *run,
                              struct outcome *outcome, struct error *error);

/* The child's side. `arguments` follow the command, and end with NULL. */
int sweep_apart_main(char **arguments);
