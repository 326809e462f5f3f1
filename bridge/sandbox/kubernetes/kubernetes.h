/* A sandbox that is a pod. */
#pragma once

#include "bridge/sandbox/backend.h"

extern const struct sandbox_backend kubernetes_backend;
