/* `custody agentenv`: the options of `helper` that it stands for, and the command that it runs. */
#pragma once

#include "supervisor/run/run.h"

extern const struct attachment agentenv_attachment;
