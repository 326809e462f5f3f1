/* Finds the secrets of a run: those that its options name, and those that can be guessed. */
#pragma once

#include "supervisor/run/run.h"

/* Fills in the run's secrets, and decides whether its streams are masked. A file may be readable
 * only once. `warnings` gets a line for each thing that was named and masks nothing. */
int gather_secrets(struct run *run, struct texts *warnings, struct error *error);

/* Adds those that can be read without waiting, whatever is wrong with the options. */
void gather_secrets_at_hand(const struct options *options, struct secrets *secrets);
