/* Names, such as those of environment variables, that say that their value is a secret. */
#pragma once

#include <stdbool.h>

/* True for GITHUB_TOKEN, PGPASSWORD and apiKey; not for MAX_TOKENS, SSH_AUTH_SOCK or TOKEN_FILE. */
bool name_says_secret(const char *name);
