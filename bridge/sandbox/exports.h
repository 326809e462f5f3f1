/* A command's environment as shell text, for a backend that can only pass it in a file or a pipe.
 */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"

/* Adds a line for each NAME=VALUE that exports it. A name that no shell can export is refused. */
int exports_add(struct buf *script, const struct texts *environment, struct error *error);

/* Adds each word, quoted, after a space. */
void exports_add_words(struct buf *script, const struct texts *words);
