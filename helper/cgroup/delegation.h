/* Enabling the cgroup v2 controllers for the cgroups that this process makes. The kernel passes
 * them down only from a cgroup with no process in it, and custody moves no process but itself. */
#pragma once

#include "helper/cgroup/cgroup.h"

/* If this process is alone in its cgroup, moves it to one below. Unless `is_needed`, that is done
 * only where the cgroup's owner expects it. */
void delegation_step_aside(bool is_needed);

/* Undoes the move into CGROUP_ASIDE, if this is the process that moved, or the last of its forks.
 * For the end of the process. */
void delegation_step_back(void);

/* Moves this process to a delegated scope of its own. Returns 1; or 0 where systemd is not to be
 * asked; or a negative errno. */
int delegation_request(struct error *error);

/* Whether the cgroup has been given the controller. */
bool delegation_offers(const char *path, const char *controller);

/* Whether the controller is, or could be, passed down from that cgroup, and would stay so. */
int delegation_check(const struct cgroup_location *location, const char *controller,
                     struct error *error);

/* Passes it down. Unless `is_needed`, a cgroup that custody has not made room in is left alone. */
int delegation_pass_down(const char *path, const char *controller, bool is_needed,
                         struct error *error);
