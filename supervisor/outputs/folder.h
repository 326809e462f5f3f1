/* The folder where a trial leaves its metrics and its artifacts. The release removes it. */
#pragma once

#include "supervisor/run/attachment.h"

/* The names in it. */
#define OUTPUTS_METRICS "metrics.json"
#define OUTPUTS_ARTIFACTS "artifacts"

extern const struct attachment outputs_attachment;

/* Its path on this machine; NULL if the run has none. */
const char *outputs_folder(const struct run *run);

/* Sets CUSTODY_METRICS and CUSTODY_ARTIFACTS for that folder, here or in a sandbox. */
void outputs_set_variables(const char *folder, struct texts *environment);

/* The same for the run's own, if it has one. */
void outputs_export(const struct run *run, struct texts *environment);
