/* buildx files its selected builder under the engine's address, and erases the selection when it is
 * run with another, such as the relay's. So the command gets a folder of links to buildx's own, in
 * which only the selection is a copy. What names the relay is translated back at the end. */
#pragma once

#include "supervisor/run/run.h"

/* Once the relay has its socket. */
void buildx_prepare(struct run *run);

void buildx_export(const struct run *run, struct texts *environment);

/* Once the tree is empty. */
void buildx_finish(const struct run *run);
