/* Putting custody-static on the other machine, and linking to it. Where it cannot run there, both
 * succeed and leave the sandbox without a link. */
#pragma once

#include "bridge/sandbox/backend.h"

/* The custody-static for that architecture, to be freed; or NULL. */
char *upload_find(const char *architecture);

/* Puts it into the scratch folder, and its path there into the handle. */
int upload_send(struct sandbox *sandbox, const char *architecture, struct error *error);

/* Starts `custody inside` in a session of its own, and sets the sandbox's link. */
int upload_link(struct sandbox *sandbox, struct error *error);
