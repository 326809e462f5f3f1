/* Names, such as those of environment variables, that say that their value is a secret, and the
 * secrets that are guessed from them. */
#pragma once

#include <stdbool.h>

#include "helper/base/texts.h"
#include "helper/mask/secrets.h"

/* True for GITHUB_TOKEN, PGPASSWORD and apiKey; not for MAX_TOKENS, SSH_AUTH_SOCK or TOKEN_FILE. */
bool name_says_secret(const char *name);

/* The same without the names that often hold something else, such as CACHE_KEY and TOKEN_URL. It is
 * for masking, where a wrong guess spoils what people read. */
bool name_says_credential(const char *name);

/* True for TOKEN_URL, SECRET_NAME and PASSWORD_FILE, which only tell about a secret. */
bool name_describes_secret(const char *name);

/* Whether `name` matches one of `globs`, which may be NULL. */
bool name_matches(const char *name, const struct texts *globs);

/* Whether the value is plainly a path, a number or a boolean. */
bool value_is_plain(const char *value);

/* Whether it has a long word in which letters, digits and cases alternate as in no language. */
bool value_looks_random(const char *value);

/* Adds to `found` a value that is said to be secret, unless it is short or plain. */
void guess_from_value(struct texts *found, const char *value);

/* The same if its name says so; otherwise just the password, if the value is a URL with one. */
void guess_from_pair(struct texts *found, const char *name, const char *value);

/* The same for each NAME=VALUE of a list that ends in NULL. `settings` and `exempt` may be NULL. */
void guess_from_settings(struct texts *found, char *const *settings, const struct texts *exempt);

void secrets_add_guesses(struct secrets *secrets, const struct texts *values);

/* A NULL `environment` is this process's own. `exempt` holds names or globs, and may be NULL. */
void secrets_guess_from_environment(struct secrets *secrets, const struct texts *environment,
                                    const struct texts *exempt);
