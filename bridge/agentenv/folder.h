/* The private folder of a `custody agentenv` run:
 *
 *     hold.py      the helper
 *     progress     a FIFO for lines that custody shows, if it is on a terminal
 *     sandboxes/   agentenv's work folders, each called agent-env-ID-RANDOM
 *     names/       an empty file for each work folder that there has ever been */
#pragma once

#include "helper/base/error.h"
#include "helper/base/texts.h"

/* Where a sandbox's steps stage files, whatever TMPDIR says. Their names end in -ID. */
#define AGENTENV_STAGING "/tmp"

/* Writes the helper into the folder, and adds the command that runs it to `argv`. */
int agentenv_install_helper(const char *folder, const char *python, struct texts *argv,
                            struct error *error);

/* Adds the ids of the run's sandboxes that `ids` lacks. A folder that is gone names none. */
int agentenv_list_sandboxes(const char *folder, struct texts *ids, struct error *error);

/* Adds the path of each entry of `folder` that has a sandbox's id in its name. */
int agentenv_list_entries(const char *folder, struct texts *paths, struct error *error);

/* The last sandbox id in `text`, to be freed; or NULL. Takes NULL. */
char *agentenv_sandbox_in(const char *text);

/* The id of the sandbox that would stage files at `path`, to be freed; or NULL. */
char *agentenv_stager_of(const char *path);
