/* The machine that a batch runs on. */
#pragma once

#include <sched.h>

#include "helper/base/json_writer.h"

/* Writes an object with what bears on a benchmark's figures. */
void machine_describe(struct json_writer *writer);

/* Divides the CPUs that this process may use into `count` equal sets. The threads of a core stay in
 * one set if there are cores enough. */
int machine_divide(cpu_set_t *sets, size_t count, struct error *error);

const char *machine_host(void);

/* The Slurm job that this is, and how often it was requeued, as in "12/0"; or NULL. */
const char *machine_slurm_job(void);
