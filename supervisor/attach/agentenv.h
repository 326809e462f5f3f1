/* `custody agentenv`: the options of `helper` that it stands for, and the command that it runs. */
#pragma once

#include "supervisor/options/options.h"

/* Checks the operands, finds agentenv's Python, and sets the options that the command implies. */
int agentenv_apply_preset(struct options *options, struct error *error);

/* Writes the helper into the run's folder, and fills in the command that starts it. */
int agentenv_prepare_command(const struct options *options, const char *folder, struct texts *argv,
                             struct error *error);
