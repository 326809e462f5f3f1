/* The program that a kubeconfig's user names under `exec`. */
#pragma once

#include "bridge/kubernetes/client.h"

/* Runs it, leaves none of its processes, and stores what it gave in the client's login. */
int credential_plugin_run(struct kube *kube, struct error *error);
