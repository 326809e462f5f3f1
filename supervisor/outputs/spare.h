/* Most trials leave their folder of outputs untouched, and making and removing it on a disk would
 * be a fifth of what a small trial costs. So a slot moves an untouched one aside for its next
 * trial. It waits in the batch's own folder, where it needs no journal entry. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Where a slot's spare waits, to be freed; NULL if another user could replace it there. */
char *spare_path(const char *batch_folder, size_t slot);

/* Each returns whether it moved the folder, which it cannot do between file systems. */
bool spare_take(const char *spare, const char *folder);
bool spare_put_aside(const char *spare, const char *folder);

void spare_remove(const char *spare);

/* Removes those of slots that were killed. */
void spare_remove_all(const char *batch_folder);
