/* The way to one sandbox at Daytona: to the API, and to the toolbox that runs inside it.
 *
 * Beside what cloud.h puts there, its handle has `organization`, `toolbox` (an address), `shape`
 * (the options that a store was made with) and `store` (the name of the store that a run started).
 */
#pragma once

#include "bridge/sandbox/cloud/cloud.h"

/* Short enough for a release to fail in good time. */
#define DAYTONA_TIMEOUT (8 * SECOND)

int daytona_connect(struct service *service, struct sandbox *sandbox, struct error *error);

/* Whether the credentials are known to see the organization that the sandbox was made in. */
bool daytona_is_same_account(struct service *service, const struct sandbox *sandbox);

/* Notes in the handle what the service's description of the sandbox says of where it is. */
void daytona_note(struct sandbox *sandbox, const struct json *description);

/* The path of the sandbox with `rest` after it, to be freed. */
char *daytona_path(const struct sandbox *sandbox, const char *rest);

/* Sends a request with no body about the sandbox. Stores the reply's status, if asked to. */
int daytona_order(struct service *service, const struct sandbox *sandbox, const char *method,
                  const char *rest, int *status, struct error *error);

/* Performs a call whose path is the toolbox's. */
int daytona_toolbox(struct service *service, const struct sandbox *sandbox,
                    struct service_call *call, struct error *error);
