/* Keeping a Vercel session's end one ttl away. The service only adds to a session's length. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Notes, in `state`, that its session has just begun, and is `ttl` long. */
void vercel_expiry_begin(struct sandbox *sandbox, usec_t ttl);

usec_t vercel_renew(struct sandbox *sandbox);
