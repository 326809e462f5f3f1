/* Random names and markers that will not collide with others. */
#pragma once

#include <stddef.h>

/* That many random bytes in hexadecimal, to be freed. At most 32. */
char *random_hex(size_t bytes);

/* A word to mark the end of a command's output with, to be freed. Its first byte is rare in text
 * and occurs only there, so little output is ever held back. */
#define RANDOM_TOKEN_BYTES 33
char *random_token(void);
