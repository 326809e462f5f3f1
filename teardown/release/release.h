/* The one way in which a run's holdings are removed and looked for again, live or in a sweep. */
#pragma once

#include "teardown/resource/kind.h"
#include "teardown/resource/verdict.h"

/* Deals with all that the journal says the run owns, adds it to `outcome`, and gives the verdict.
 * `never_started` is also worked out from the journal. */
void release_holdings(struct release_context *context, struct outcome *outcome);

/* Writes the receipt if the run asked for one, and deletes the entry unless a retry could help.
 * `facts` is from receipt_facts(). Fails only if the receipt cannot be written. */
int release_conclude(const struct release_context *context, const char *facts,
                     const struct outcome *outcome, struct error *error);
