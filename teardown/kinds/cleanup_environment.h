/* The environment of a --cleanup step, in the journal. Of a secret, only the name and a salted
 * digest are written, so whoever runs the step has to have the value. */
#pragma once

#include "helper/base/texts.h"
#include "teardown/journal/record.h"

struct step_environment {
    bool is_recorded;       /* if not, `settings` are this process's own */
    struct texts settings;  /* NAME=VALUE */
    struct texts secrets;   /* the values among them that are secret */
    struct texts named;     /* those of them that the name of the variable does not give away */
    struct texts missing;   /* the names of secrets that this process does not have */
    struct texts different; /* and of those for which `settings` has this process's other value */
};

void cleanup_environment_record(struct record *record, const struct texts *environment,
                                struct secrets *secrets);

/* Lets this process find secrets among these NAME=VALUE settings, as well as in its environment. */
void cleanup_environment_remember(const struct texts *settings);

void cleanup_environment_restore(const struct record *record, struct step_environment *environment);

/* Why it may not be the run's environment, to be freed; or NULL if it is. */
char *cleanup_environment_doubt(const struct step_environment *environment, bool can_force);

void cleanup_environment_free(struct step_environment *environment);

/* The step's text with the names of secret variables in place of their values, to be freed; or NULL
 * if it holds none. */
char *cleanup_environment_take_out(const char *shell, const struct texts *environment,
                                   struct secrets *secrets);

/* The text as it was, to be freed; or NULL if one of those variables is unset or different. */
char *cleanup_environment_put_back(const char *shell, const struct step_environment *environment);
