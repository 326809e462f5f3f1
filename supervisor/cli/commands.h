/* The commands of the `custody` program. Each returns an exit status. */
#pragma once

#include "supervisor/options/lookup.h"

int command_ps(const struct options *options);
int command_stop(const struct options *options);
int command_sweep(const struct options *options);
int sweep_remote(const struct options *options);
int command_forget(const struct options *options);
int command_doctor(const struct options *options);
int command_completion(const struct options *options);
