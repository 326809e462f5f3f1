/* Changing one member, at any depth, of the JSON that describes a container or a pod. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"

struct json_names {
    const char *tables; /* the members that are tables of strings, with spaces between */
    bool ignores_case;  /* outside those tables */
};

/* Applies PATH=VALUE to `document`. PATH has dots between its names, and VALUE is JSON or else a
 * string. Within a table of strings, the rest of PATH is one name. In a list, a name is a position
 * from 0, or `-` for a new last item. */
int json_patch(struct buf *document, const struct json_names *names, const char *setting,
               struct error *error);
