/* The secrets of a run, and masking of text that is complete in memory. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/error.h"

#define MASK_TEXT "[redacted]"
#define SECRET_MIN_BYTES 4
#define SECRET_MAX_BYTES 65536

struct patterns;
struct secrets;

/* Costs one small allocation until a secret is added. */
struct secrets *secrets_new(void);
void secrets_free(struct secrets *secrets);

/* Adds a secret with its encodings and the windows of its random part; for one of several lines,
 * its longer lines too. An empty one is skipped. Outside the limits it is refused, with a message
 * that does not hold it. Line ends at its edges are no part of it, and none count towards the
 * minimum. */
int secrets_add(struct secrets *secrets, const char *bytes, size_t length, struct error *error);

/* Adds a secret that the user did not name. One that is too short, a stock password or past a bound
 * is skipped. */
void secrets_add_guess(struct secrets *secrets, const char *value, size_t length);

/* Adds the value of one of this process's variables, if that can be a secret. */
void secrets_add_variable(struct secrets *secrets, const char *name);

bool secrets_any(const struct secrets *secrets);

/* Changes whenever a secret is added. */
size_t secrets_count(const struct secrets *secrets);

/* What to scan for, once there is any secret. Valid until the next one is added. */
const struct patterns *secrets_patterns(struct secrets *secrets);

/* Whether `key` has token, secret or password in it, in any case. */
bool secret_key_name(const char *key);

/* Adds `bytes` to `out` with every known secret masked. `secrets` may be NULL here and below. */
void mask_secrets(struct secrets *secrets, const char *bytes, size_t length, struct buf *out);

/* For names, which the heuristics would spoil: also masks tokens of well-known formats. */
void mask_name(struct secrets *secrets, const char *bytes, size_t length, struct buf *out);

/* For messages: also masks by heuristics (Authorization values, URL passwords, the values of token,
 * secret and password keys). */
void mask_message(struct secrets *secrets, const char *bytes, size_t length, struct buf *out);
