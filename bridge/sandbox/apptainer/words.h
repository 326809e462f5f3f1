/* Apptainer's command lines for a sandbox's settings. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Where the sandbox's local folder is mounted. */
#define APPTAINER_SCRATCH "/.custody"

/* Where custody-static is mounted, if this machine has one. */
#define APPTAINER_STATIC "/.custody-static"

#define APPTAINER_START_SCRIPT "/.singularity.d/startscript"

/* The local folder on this machine. A shared sandbox has one that outlasts the run. */
const char *apptainer_folder(const struct sandbox *sandbox);

/* The image, overlays and volumes by their absolute paths, to be freed. */
char *apptainer_sources(const struct sandbox_settings *settings);

/* These add what follows the program's name. With `lacks_shell`, custody takes the place of the
 * image's start script. */
int apptainer_words_to_start(const struct sandbox *sandbox, bool lacks_shell, struct texts *argv,
                             struct error *error);
void apptainer_words_to_run(const struct sandbox *sandbox, const char *program,
                            const char *argument, struct texts *argv);
