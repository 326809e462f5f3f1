/* The file $CUSTODY_METRICS: one JSON object of numbers. */
#pragma once

#include "supervisor/run/run.h"

#define METRICS_MAX_BYTES 65536
#define METRICS_MAX_COUNT 100
#define METRICS_MAX_NAME 100

/* Reads it from the open folder of outputs. `metrics` stays NULL if there is no such file. */
int metrics_read(const struct run *run, int folder, struct json **metrics, struct error *error);

/* Says that the file has more than METRICS_MAX_BYTES. */
int metrics_refuse_size(struct error *error);
