/* A `docker` that is really Podman, which works on its own storage and ignores DOCKER_HOST. */
#pragma once

#include "helper/base/error.h"
#include "helper/base/texts.h"

/* The path of the first `docker` on `search_path` if that is Podman, to be freed; else NULL. */
char *shim_find(const char *search_path);

/* Adds a line for the storage, "storage PATH", and one for each thing in it: "TYPE ID NAME", with a
 * fourth word if it has a value for `label`. */
int shim_list(const char *program, const char *label, struct texts *lines, struct error *error);
