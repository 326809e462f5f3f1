/* An engine that is asked to create a volume takes over any folder or remote store of that name,
 * and answers just as it does for a new one. So newness has to be established beforehand. */
#pragma once

#include "bridge/docker/objects.h"

/* Whether a local volume of this name is sure to start with no data. `root` holds the engine's data
 * folder between calls: start from NULL, and free it. */
bool volume_folder_is_absent(struct docker_engine *engine, char **root, const char *name);

/* Whether all of the volume's data is in the engine's own folder, or in memory. */
bool volume_is_self_contained(const struct json *volume);
