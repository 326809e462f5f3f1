/* `custody sandbox hermes`: the backend and its settings from Hermes' TERMINAL_* variables. */
#pragma once

#include "supervisor/options/options.h"

#define HERMES "hermes"

/* The backend that TERMINAL_ENV names. */
const char *hermes_backend_name(void);

/* With the backend found: applies the variables, and Hermes' defaults, where no option was given.
 */
int hermes_apply(struct options *options, struct error *error);

/* Before that, since the mode decides what Modal can honour. */
void hermes_choose_mode(struct options *options);
