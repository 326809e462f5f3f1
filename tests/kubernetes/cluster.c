#include "tests/kubernetes/cluster.h"

static void remove_namespace(void)
{
    sh(API "/api/v1/namespaces/$NAMESPACE -X DELETE");
}

void use_cluster(void)
{
    const char *cluster = getenv("CLUSTER");
    cr_assert(cluster, "there is no cluster: run make test-kubernetes");
    set_deadline(120);
    setenv("PATH", text("%s:%s/bin", getenv("PATH"), cluster), 1);
    setenv("IMAGE", POD_IMAGE, 1);
    setenv("NAMESPACE",
           output(API "/api/v1/namespaces --json '{\"metadata\": {\"generateName\": \"test-\"}}' | "
                      "jq -r .metadata.name"),
           1);
    defer(remove_namespace);

    setenv("KUBECONFIG", output("realpath ../kubeconfig"), 1);
    ok("jq '.contexts[0].context.namespace = env.NAMESPACE' $CLUSTER/admin.conf >$KUBECONFIG");
    /* No pod is admitted before this exists. */
    wait_until(API "/api/v1/namespaces/$NAMESPACE/serviceaccounts/default");
}

void assert_no_pods(void)
{
    cr_assert_str_empty(output(PODS " | jq -r '.items[].metadata.name'"), "a pod is left");
}
