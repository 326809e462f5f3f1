/* Removing a sandbox at Vercel, or stopping one session of a store, and showing that it is so. */
#pragma once

#include "bridge/sandbox/backend.h"

int vercel_destroy(struct sandbox *sandbox, struct error *error);
enum sandbox_presence vercel_look(struct sandbox *sandbox, struct error *why);
