/* For the tests that run in the cluster of with_cluster.sh. It has one node, node1, and no
 * registry.
 *
 * Suites named kubernetes_outage* run after the others, one test at a time. Only they may call
 * `cluster-part stop|start apiserver|kubelet`. */
#pragma once

#include "tests/support/harness.h"

#define POD_IMAGE "localhost/busybox:1"

/* Makes a namespace that lasts as long as the test, and sets $NAMESPACE and $IMAGE. KUBECONFIG is
 * then an administrator's, in JSON, with that namespace, and kubectl is on PATH. The folder
 * $CLUSTER has ca.crt, admin.crt and admin.key. */
void use_cluster(void);

/* The start of a shell line that makes a request as the administrator, at a fraction of what
 * kubectl costs: ok(API "/api/v1/nodes"), ok(PODS " -X DELETE"). */
#define API                                                                                        \
    "curl -sS --fail-with-body --cacert $CLUSTER/ca.crt --oauth2-bearer test-admin "               \
    "https://127.0.0.1:6443"
#define PODS API "/api/v1/namespaces/$NAMESPACE/pods"

/* The test's namespace has no pod. */
void assert_no_pods(void);
