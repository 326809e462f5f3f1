/* Filling in {NAME}. `values` has NAME=VALUE for each parameter. Other braces are left alone, and
 * so is ${NAME}. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"

/* Filling stops with an error once `out` is longer than this. */
#define FILL_MAX_BYTES ((size_t)2 << 20)

/* The value of the {NAME} that is at `at` in `text`, or NULL if there is none. */
const char *fill_value_at(const struct texts *values, const char *text, const char *at);

/* Whether `text` has the {NAME} of `setting`, which is NAME or NAME=VALUE. */
bool fill_uses(const char *text, const char *setting);

/* Whether `word` is a script, coming after the words `before` as it does after `sh -c`. A word that
 * is one {NAME} and no more is not, since the script is then the value. */
bool fill_is_script(const struct texts *before, const char *word);

int fill_check_length(size_t length, struct error *error);

/* Adds `text` with the values as they are. */
int fill_text(const struct texts *values, const char *text, struct buf *out, struct error *error);

/* Adds `script` with each value quoted for where it stands, so that a POSIX shell takes it as
 * literal text within one word. A value that cannot be quoted so is an error. */
int fill_shell(const struct texts *values, const char *script, struct buf *out,
               struct error *error);
