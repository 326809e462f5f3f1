/* Changing one member, at any depth, of the JSON that describes a container. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"

/* Applies PATH=VALUE to `document`. PATH has dots between its names, and VALUE is JSON or else a
 * string. Within a table of strings, such as Labels, the rest of PATH is one name. */
int json_patch(struct buf *document, const char *setting, struct error *error);
