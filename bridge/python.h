/* Finds the Python that an installed program runs with, and so the one that has its packages. */
#pragma once

#include <stdbool.h>

/* Returns its path, to be freed, with links left alone; or NULL. `script` has its links resolved.
 * If `is_named` is then set, the #! line gives that very path, and it may not exist. */
char *python_behind(const char *script, bool *is_named);
