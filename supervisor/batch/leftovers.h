/* What an earlier start of a batch left in the journal. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/mask/secrets.h"
#include "supervisor/batch/folder.h"

/* For a trial that is releasing by itself. A helper may take its grace twice over. */
#define RELEASE_TIMEOUT (600 * SECOND)

/* Sweeps the batch's runs, having waited for any that are still releasing, and says what is left.
 * Returns whether the batch may go on. */
bool leftovers_sweep(const char *state, const char *batch, struct secrets *secrets);

/* The same for the folder's earlier batch. What could not be checked, and is no reason to stop, is
 * said and added to the folder's `unchecked`. */
bool leftovers_resume(struct folder *folder, struct secrets *secrets);
