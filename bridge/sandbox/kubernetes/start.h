/* Asking for a pod, and waiting until it runs. */
#pragma once

#include "bridge/sandbox/kubernetes/pod.h"

int pod_start(struct kube *kube, struct sandbox *sandbox, struct error *error);
