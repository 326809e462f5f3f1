/* Reading the folder of outputs. The trial filled it, and may have had fewer rights than custody.
 */
#pragma once

#include <sys/stat.h>

#include "supervisor/run/run.h"

/* Opens a regular file or a folder for reading, or returns a negative errno: -ELOOP for a link that
 * could lead to what is not the trial's, and -ENXIO for a pipe, a socket or a device. */
int source_open(const struct run *run, int folder, const char *name, struct stat *status);
