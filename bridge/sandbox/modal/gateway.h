/* Where the tool gateway is, and how to be let in. */
#pragma once

#include "bridge/sandbox/cloud/cloud.h"

#define GATEWAY_TOKEN_VARIABLE "TOOL_GATEWAY_USER_TOKEN"
#define GATEWAY_HOME "/root"

/* Its address, to be freed; or NULL, with a reason. Nothing is looked up or sent. */
char *gateway_origin(struct error *error);

/* The token of Hermes' login, to be freed; or NULL. The file is only ever read. */
char *gateway_stored_token(void);

/* The variable's, or else the stored one. */
char *gateway_token(void);

/* cloud_connect(), with what the environment and the login say now. It closes `service` first. */
int gateway_connect(struct service *service, struct sandbox *sandbox, struct error *error);

/* Whether the token at hand is the one that made the sandbox. */
bool gateway_has_same_token(const struct service *service, const struct sandbox *sandbox);

/* "/v1/sandboxes/ID/" and `rest`, to be freed. */
char *gateway_path(const struct sandbox *sandbox, const char *rest);

/* A UUID, to be freed, that depends only on the sandbox's name and `purpose`. */
char *gateway_uuid(const struct sandbox *sandbox, const char *purpose);

/* How long the sandbox lives at most, in milliseconds. */
int64_t gateway_life(const struct sandbox *sandbox);
