/* Finding the custody executable. */
#pragma once

#include <limits.h>
#include <stdlib.h>

/* The path to execute: `chosen` if it is not NULL, else $CUSTODY_PROGRAM, else the program that was
 * installed with the library, which may be written in `room`. It need not exist. NULL if the
 * library cannot find its own file. */
const char *locate_program(const char *chosen, char room[static PATH_MAX]);
