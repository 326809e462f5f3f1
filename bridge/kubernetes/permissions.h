/* What the user may do in the namespace, for `custody doctor`. */
#pragma once

#include "bridge/kubernetes/client.h"

/* Describes the cluster in `found`. Fails, naming all that are missing, unless the user has every
 * permission that a sandbox needs. */
int kube_check_permissions(struct kube *kube, struct buf *found, struct error *error);
