/* Recording what the run will own, and starting its commands. */
#pragma once

#include "supervisor/run/run.h"

/* Writes down, and then makes, all that must be there before the command starts. On failure,
 * `start_failure` and `start_error` are set, as they are by launch_command(). */
bool launch_prepare(struct run *run);

/* The variables that the run gives to a command. */
void launch_build_environment(const struct run *run, struct texts *environment);

bool launch_command(struct run *run);

/* Makes a process that the command left behind the command. It must have no parent in the tree. */
void launch_adopt(struct run *run, const struct process *process);

/* Starts a helper's --exec command. On failure, it is noted as having exited. */
bool launch_exec(struct run *run);

/* Makes the --user, if there is one, the owner of a file that was made for the command. */
int launch_give_to_user(const struct run *run, const char *path, struct error *error);
