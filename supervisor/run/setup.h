/* All that the front does before it forks the keeper. */
#pragma once

#include "supervisor/run/run.h"

/* `run` must be freed whether or not this succeeds. */
int setup_run(struct run *run, const struct options *options, const struct caller *caller,
              struct error *error);

/* For a run that could not be set up: undoes what was, and says why. */
void setup_refuse(struct run *run, const struct error *error);

void setup_free(struct run *run);

/* Gathers the secrets where no run follows. The caller frees `secret_values`. A file may be
 * readable only once. */
int setup_gather_secrets(struct run *run, struct error *error);

/* Says each warning on stderr, unless this process has said it before. */
void setup_warn_once(struct secrets *secrets, const struct texts *warnings);

/* Says `text`, masked with those of the options' secrets that can be read without waiting. */
void setup_say_masked(const struct options *options, const char *text);

/* Whether setup_run() would find the secrets, the user and the capabilities that the options name,
 * and whether the run could have its namespaces. */
int setup_check_names(const struct options *options, struct error *error);
