/* Reads one backslash escape of JSON, a shell or Python from text that may be cut off. */
#pragma once

#include "helper/base/escape.h"

/* `text` begins with a backslash. */
enum escape_status backslash_read(const char *text, size_t length, struct escape *escape);
