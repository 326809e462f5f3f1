/* custody is linked twice. custody-static has static_link.c in place of program.c and library.c. */
#pragma once

#include <stdbool.h>

/* Whether this is custody-static, which cannot load a shared library. */
bool program_is_static(void);
