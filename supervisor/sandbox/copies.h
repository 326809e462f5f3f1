/* --copy-in and --copy-out, which the driver does around the command or the hold. */
#pragma once

#include "supervisor/sandbox/driver.h"

int copies_check_options(const struct options *options, struct error *error);

static inline bool copies_are_wanted(const struct options *options)
{
    return options->copies_in.count + options->copies_out.count > 0;
}

/* Stops at the first that fails. Once they are in, the driver owes the copies out. */
int copies_in(struct driver *driver, struct error *error);

/* Calls `run_command` in a child, and returns its status. The command's grace is kept here, by
 * closing the other end of the `link` for its session, so that the driver outlasts the command. */
int copies_attend(struct driver *driver, int (*run_command)(struct driver *driver, int link));

/* Tries them all, and puts the first failure in the driver's report. */
void copies_out(struct driver *driver);

/* For the keeper: tells of that failure, and fails a run that would otherwise have succeeded. */
void copies_conclude(struct run *run);
