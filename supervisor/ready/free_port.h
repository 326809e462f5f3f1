/* --free-port: picks the ports, and fills them into the run's options. */
#pragma once

#include "supervisor/run/run.h"

extern const struct attachment free_port_attachment;

/* Fills the ports into the options of a run inside this one, but for the names that it has too. */
void free_port_fill_inner(const struct run *run, struct options *inner);

/* Sets a variable for each port. */
void free_port_export(const struct run *run, struct texts *environment);

bool free_port_is_claimed(const struct run *run, int port);

/* The port with that name, in any case; or 0. */
int free_port_named(const struct run *run, const char *name);
