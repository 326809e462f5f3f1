/* Finds the `agent-env` program, and through it the Python that agentenv is installed for. */
#pragma once

#include "helper/base/error.h"

#define AGENTENV_RUNNER_VARIABLE "REA_AGENT_ENV_COMMAND"

/* Start from {0}. */
struct agentenv_runner {
    char *script; /* with its links resolved */
    char *python; /* with its links left alone: a virtual environment is found by this path */
};

#define AUTO_RUNNER __attribute__((cleanup(agentenv_runner_free))) struct agentenv_runner

/* Takes `chosen` unless it is NULL, else the variable, else PATH. A runner that is named but cannot
 * be used is an error: no other is put in its place. */
int agentenv_find_runner(const char *chosen, struct agentenv_runner *runner, struct error *error);
void agentenv_runner_free(struct agentenv_runner *runner);
