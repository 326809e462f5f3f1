/* A child that stays in the unit which custody leaves, so that stopping the unit still ends the run
 * and waits for its release. */
#pragma once

#include "helper/base/error.h"

/* To be called before leaving. The child passes on systemd's request to end, and this process gets
 * TERM if the child is killed. It exits once this process and its forks have. */
int unit_watch_start(const char *unit_path, struct error *error);

/* Ends the child, if this process started one. */
void unit_watch_stop(void);
