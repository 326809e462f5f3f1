/* Choosing how the run's processes are held, and starting a command under that hold. */
#pragma once

#include "helper/tree/spawn.h"
#include "supervisor/run/run.h"

/* The first call settles the mode. Everything is in the journal before it is made. */
enum spawn_result contain_start(struct run *run, struct spawn *spawn, struct child *child,
                                struct error *error);

/* Tells the tree what has been started, from `shared` and the journal. */
void contain_describe_tree(struct run *run);
