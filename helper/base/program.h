/* The executable is linked statically, which makes a plain run start sooner. A static program
 * cannot safely open libcurl or ask for a user's name, so it carries a dynamic link of the same
 * code inside it, and executes that for whatever needs them. With STATIC=no there is only the
 * dynamic one. */
#pragma once

#include <stdbool.h>

#include "helper/base/error.h"

bool program_is_static(void);

/* The dynamic program, as a path that this process and its children can execute while the
 * descriptor is open. */
struct program {
    int fd;
    char path[32];
};

int program_open_dynamic(struct program *program, struct error *error);

/* Starts over as the dynamic program. Returns only on failure. */
int program_become_dynamic(char *const *argv, struct error *error);

/* What the static link has in place of each function that it must never reach. */
_Noreturn void program_needs_dynamic(void);

/* What it has in place of glibc's look in /proc for $ORIGIN, which only dlopen() would use. */
const char *program_has_no_origin(void);
