/* Apptainer's command lines for a sandbox's settings. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Where the sandbox's local folder is mounted. */
#define APPTAINER_SCRATCH "/.custody"

/* That folder on this machine. A shared sandbox has one that outlasts the run. */
const char *apptainer_folder(const struct sandbox *sandbox);

/* The image, overlays and volumes by their absolute paths, to be freed. */
char *apptainer_sources(const struct sandbox_settings *settings);

/* These add what follows the program's name. */
int apptainer_words_to_start(const struct sandbox *sandbox, struct texts *argv,
                             struct error *error);
void apptainer_words_to_run(const struct sandbox *sandbox, const char *script, struct texts *argv);
