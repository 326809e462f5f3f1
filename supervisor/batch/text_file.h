/* Text files, which Windows may have saved as UTF-16. */
#pragma once

#include <stdio.h>

#include "helper/base/error.h"

/* A file with no name, or NULL. */
FILE *text_file_open_temporary(const char *mode, struct error *error);

/* The encoding that these first two bytes name, if they are a UTF-16 byte order mark; or NULL. */
const char *text_file_encoding(int first, int second);

/* If the file begins with such a mark, `copy` becomes a temporary file with its text in UTF-8.
 * Otherwise `copy` becomes NULL, and the file stays unread. */
int text_file_convert(FILE *file, FILE **copy, struct error *error);
