/* The plugins on PATH. */
#pragma once

#include "helper/base/texts.h"

#define PLUGIN_PREFIX "custody-backend-"

bool plugin_name_is_valid(const char *name);

/* The absolute path of its program, to be freed; or NULL. */
char *plugin_locate(const char *name);

/* Adds each name that is not in the list yet. */
void plugin_list(struct texts *names);
