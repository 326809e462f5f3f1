/* The contract of a helper that holds an agentenv environment. */
#pragma once

#include "helper/base/json.h"

#define AGENTENV_CLEAN_EXITS "0,2"
#define AGENTENV_CONTAINER_PREFIX "agent-"
#define AGENTENV_CONTAINER_NAME AGENTENV_CONTAINER_PREFIX "{sandbox_id}"
#define AGENTENV_LABEL_KEY "agentenv.sandbox"
#define AGENTENV_LABEL AGENTENV_LABEL_KEY "={sandbox_id}"

/* The container that all of a machine's agentenv runs share, whichever of them started it. */
#define AGENTENV_REGISTRY "agentenv-registry"

/* Accepts exactly base_url, mcp_url, control_token and sandbox_id; or exactly error. */
int agentenv_check_handshake(const struct json *object, struct error *error);
