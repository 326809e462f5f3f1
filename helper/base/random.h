/* Words that nothing else will be called. */
#pragma once

#include <stddef.h>

/* That many random bytes in hexadecimal, to be freed. At most 32. */
char *random_hex(size_t bytes);
