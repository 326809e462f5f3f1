/* The backend that is this machine. Its commands are the run's own processes. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend local_backend;

/* A store of files that is a folder on this machine, for any backend. Its handle has its "path". */
int local_files_create(struct sandbox *sandbox, struct error *error);
int local_files_destroy(struct sandbox *sandbox, struct error *error);
enum sandbox_presence local_files_look(struct sandbox *sandbox, struct error *why);
