/* The user's login to a registry, found as the docker CLI finds it. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"

/* Adds the X-Registry-Auth header for a pull of `image`, if there is a login for its registry.
 * It may run a credential helper. */
int credentials_header(const char *image, struct buf *out, struct error *error);
