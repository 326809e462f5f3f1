/* The private folder of a `custody agentenv` run, and all that belongs to the sandboxes it names:
 * their containers, networks, volumes, task images and staging folders. The folder goes last. */
#pragma once

#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind agentenv_kind;

/* Records the folder, and then makes it with mode 0700. The run's engine is already recorded. */
int agentenv_create_folder(struct journal *journal, const char *path, struct error *error);

/* The folder in a run's entry, or NULL. */
const char *agentenv_folder_of(const struct journal *journal);
