/* Finds secrets that nobody named, by what stands around them. */
#pragma once

#include <stdbool.h>

#include "helper/mask/spans.h"

/* Whether the key has token, secret or password in it, in any case. */
bool shapes_is_secret_key(const char *key, size_t length);

/* Adds Authorization values, URL passwords, and the values of secret keys. */
void shapes_find(const char *bytes, size_t length, struct spans *found);
