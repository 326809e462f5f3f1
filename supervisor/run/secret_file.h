/* The secrets in a file that --redact-file names. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"

/* Reads the file, without what an editor puts around the text. */
int secret_file_read(const char *path, struct buf *text, struct error *error);

/* Adds the parts of the text that a program may print alone: the secret values of JSON, or of lines
 * such as NAME=VALUE and "name: value", and any other lines. Returns the number of the first line
 * that is too short to mask, or 0. */
size_t secret_file_split(const struct buf *text, const struct texts *exempt, struct texts *parts);
