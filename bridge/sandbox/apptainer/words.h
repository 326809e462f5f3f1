/* Apptainer's command lines for a sandbox's settings. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Where the sandbox's local folder is mounted. */
#define APPTAINER_SCRATCH "/.custody"

/* These add what follows the program's name. */
int apptainer_words_to_start(const struct sandbox *sandbox, struct texts *argv,
                             struct error *error);
void apptainer_words_to_run(const struct sandbox *sandbox, const char *script, struct texts *argv);
