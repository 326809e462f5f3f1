/* A release's outcome in words. The text is not made safe for a terminal. */
#pragma once

#include "helper/base/buf.h"
#include "helper/mask/secrets.h"
#include "teardown/resource/verdict.h"

/* "container web (9f2c01ab34de) is remaining: why" */
void summary_of_resource(const struct resource *resource, struct buf *out);

/* "2 processes, 1 container"; nothing if the command left nothing. */
void summary_of_leaks(const struct outcome *outcome, struct buf *out);

/* ": sleep 600 (pid 41), web (nginx, running)" for the first few of those, or nothing. It is
 * masked, since a long command line is cut. */
void summary_of_first_leaks(const struct outcome *outcome, struct secrets *secrets,
                            struct buf *out);

/* An indented line for each resource that is left, with its remedy beneath it. */
void summary_of_leftovers(const struct outcome *outcome, struct buf *out);
