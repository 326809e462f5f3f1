/* Finds the secrets in a command line, by the names that they are given there. */
#pragma once

#include "helper/base/texts.h"

/* Reports `--token X`, `--api-key=X`, `PASSWORD=X`, headers, JSON members, curl's `-u` and the
 * passwords of URLs, also inside shell text. The name comes without dashes. A value may be reported
 * twice, and the caller judges whether it is too short or too plain to be a secret. */
void words_find_secrets(const struct texts *argv,
                        void (*found)(void *context, const char *name, const char *value),
                        void *context);
