/* What the backends of paid services share: which service and account a sandbox is in. */
#pragma once

#include "bridge/http/service.h"
#include "bridge/sandbox/backend.h"

#define CLOUD_DEFAULT_TTL (3600 * SECOND)

/* A service's list is only eventually consistent, so one that lacks a thing is asked for again. */
#define CLOUD_LISTS_THAT_MUST_AGREE 3

/* The tags on each sandbox: its name, by which `sweep --remote` knows it, and its role. */
#define CLOUD_NAME_TAG "custody-sandbox"
#define CLOUD_ROLE_TAG "custody-role"

/* What the environment says now. */
struct cloud_account {
    const char *title;  /* "Daytona" */
    const char *advice; /* how to give credentials: "set DAYTONA_API_KEY" */
    const char *url;
    const char *token; /* NULL if there is none */
};

/* The variable's value; NULL if it is unset or empty. */
const char *cloud_variable(const char *name);

/* Opens the service that the sandbox is at. For a new sandbox that is the account's, which goes
 * into the handle with a salted digest of the token. Later the token goes only to that service, and
 * only if it is the same token or is now meant for that service. Requests heed
 * `sandbox->interrupt`. */
int cloud_connect(struct service *service, struct sandbox *sandbox,
                  const struct cloud_account *account, struct error *error);

/* Whether the sandbox was made with this token. With another, not finding it proves nothing unless
 * the service shows the account to be the same. */
bool cloud_has_same_token(const struct sandbox *sandbox, const char *token);

/* Takes this token for the sandbox's, once the service has shown the sandbox to it. */
void cloud_adopt_token(struct sandbox *sandbox, const char *token);

/* --ttl, or else the default but no more than `most`. */
usec_t cloud_ttl(const struct sandbox *sandbox, usec_t most);

/* Notes in the handle that a create is about to be sent, and writes that down. Fails with -EINTR if
 * the run is ending. From here on `service` ignores the interrupt: only a reply says what there is.
 */
int cloud_begin_create(struct service *service, struct sandbox *sandbox, struct error *error);

/* Writes down the outcome of that create: the sandbox's id; or NULL if there is none, for certain.
 */
int cloud_settle_create(struct sandbox *sandbox, const char *id, struct error *error);

/* For a look that found nothing: SANDBOX_UNKNOWN while a create has no outcome, else `presence`. */
enum sandbox_presence cloud_unless_creating(const struct sandbox *sandbox,
                                            enum sandbox_presence presence, struct error *why);
