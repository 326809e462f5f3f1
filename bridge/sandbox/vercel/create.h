/* Making a sandbox at Vercel: a new one, a stopped store of files, or one session of a store. */
#pragma once

#include "bridge/sandbox/backend.h"

int vercel_create(struct sandbox *sandbox, struct error *error);
