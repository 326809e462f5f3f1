/* What the journal says of --private. There is nothing to remove, since the namespaces end with the
 * run's processes. But a step that was written for them must never run outside them, where
 * `rm -rf /tmp/work` or `ipcrm -a` would hit what is not the run's. */
#pragma once

#include "helper/process/private.h"
#include "teardown/journal/journal.h"

int private_record(struct journal *journal, int parts, const struct shown_paths *paths,
                   struct error *error);

/* Notes in an inner run's entry that it is in the outer run's namespaces. */
int private_record_outer(struct journal *journal, struct journal *outer, struct error *error);

/* Adds the run's own parts. */
void private_add_scope(const struct journal *journal, struct texts *scope);

/* Makes empty namespaces like those that the run was in, as private_create() does; or leaves
 * `namespaces` NULL if it was in none. With `is_inside`, this process is in the outer run's. */
int private_recreate(const struct journal *journal, bool is_inside, int directory,
                     struct private_namespaces **namespaces, struct error *error);

/* Whether those would lack mounts that the run may have made. */
bool private_lost_mounts(const struct journal *journal, bool is_inside);

/* Whether the path, as the run's own custody saw it, was in an outer run's private folder. */
bool private_outer_hides(const struct journal *journal, const char *path);
