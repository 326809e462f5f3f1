/* Where the tool gateway is, and how to be let in. */
#pragma once

#include "bridge/sandbox/cloud/cloud.h"

#define GATEWAY_TOKEN_VARIABLE "TOOL_GATEWAY_USER_TOKEN"
#define GATEWAY_HOME "/root"

/* Its address, to be freed; or NULL, with a reason. Nothing is looked up or sent. */
char *gateway_origin(struct error *error);

/* Whether there is a token, in the variable or in Hermes' login. */
bool gateway_has_token(void);

/* Fails if the token would expire in the life of such a sandbox, and Hermes cannot renew it. */
int gateway_check_login(const struct sandbox_settings *settings, struct error *error);

/* Whether the login is due, and a renewal may yet work. Hermes drops a revoked refresh token. */
bool gateway_awaits_renewal(void);

/* cloud_connect(), with what the environment and the login say now. It closes `service` first, and
 * has the login renewed if that is due. */
int gateway_connect(struct service *service, struct sandbox *sandbox, struct error *error);

/* service_perform(); after a 401, once more if there is a newer token to be had. */
int gateway_perform(struct service *service, struct sandbox *sandbox, struct service_call *call,
                    struct error *error);

/* Whether the token at hand made the sandbox, or names the same account as the one that did. */
bool gateway_is_same_account(const struct service *service, const struct sandbox *sandbox);

/* "/v1/sandboxes/ID/" and `rest`, to be freed. */
char *gateway_path(const struct sandbox *sandbox, const char *rest);

/* A UUID, to be freed, that depends only on the sandbox's name and `purpose`. */
char *gateway_uuid(const struct sandbox *sandbox, const char *purpose);

/* How long the sandbox lives at most, in milliseconds. */
int64_t gateway_life(const struct sandbox *sandbox);
