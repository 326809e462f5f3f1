/* The contract of a helper that holds an agentenv environment. */
#pragma once

#include "helper/base/json.h"

#define AGENTENV_CLEAN_EXITS "0,2"
#define AGENTENV_CONTAINER_NAME "agent-{sandbox_id}"
#define AGENTENV_LABEL "agentenv.sandbox={sandbox_id}"

/* Accepts exactly base_url, mcp_url, control_token and sandbox_id; or exactly error. */
int agentenv_check_handshake(const struct json *object, struct error *error);
