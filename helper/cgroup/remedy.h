/* What a person can do about a cgroup that custody cannot have. It depends on where custody runs.
 */
#pragma once

/* For containing a tree. */
const char *remedy_for_cgroup(void);

/* For a limit that takes that controller, which may be NULL, in that version of cgroups. */
const char *remedy_for_limit(const char *controller, int version);
