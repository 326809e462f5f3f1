/* Running the apptainer program, and reading what it says. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/base/json.h"

/* Puts into the handle the program, and what decides where it keeps its instances. */
int apptainer_locate(struct sandbox *sandbox, struct error *error);

void apptainer_environment(const struct sandbox *sandbox, struct texts *environment);

/* Runs the shell script, with the program as $0 and the sandbox's name as $1, and adds its stdout
 * to `said`. If it fails, the error is what it last complained of. */
int apptainer_ask(const struct sandbox *sandbox, const char *script, struct buf *said,
                  struct error *error);

/* Runs the program with `words`. What that leaves running is killed when this process ends; for
 * a shared sandbox, that is up to the dismissal of its detached shell. */
int apptainer_start(const struct sandbox *sandbox, const struct texts *words, struct error *error);

/* Runs `custody inside` in the instance, and sets the sandbox's link. It succeeds without one if
 * that does not run there. */
int apptainer_link(struct sandbox *sandbox, struct error *error);

/* Sets `instance` to the entry of `listing` that has exactly the sandbox's name, or to NULL. */
int apptainer_list(const struct sandbox *sandbox, struct json **listing,
                   const struct json **instance, struct error *error);
