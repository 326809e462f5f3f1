/* Finding the cluster, logging in to it, and being a good client. */
#include "tests/kubernetes/cluster.h"

#define DOCTOR "DOCKER_HOST=unix://$PWD/no-engine custody doctor kubernetes"
#define SANDBOX "custody sandbox kubernetes --image $IMAGE"

/* Changes the test's kubeconfig with jq. */
static void edit(const char *filter)
{
    write_file("filter",
               text("def cluster: .clusters[0].cluster; def user: .users[0].user; %s", filter));
    ok("jq -f filter $KUBECONFIG >edited && mv edited $KUBECONFIG");
}

static void assert_logs_in(const char *line)
{
    assert_has(output("%s", line), text("kubernetes the namespace %s at", getenv("NAMESPACE")));
}

static const char *assert_refused(const char *line, const char *words)
{
    const char *said = output("%s | grep '^problem .* kubernetes'", line);
    assert_has(said, words);
    assert_lacks(said, "test-admin");
    return said;
}

E2E(kubernetes_client, files_are_merged_as_kubectl_merges_them)
{
    use_cluster();
    ok("mkdir one two && cp $CLUSTER/ca.crt two && touch empty && cat >one/config <<END\n"
       "current-context: work\n"
       "users:\n"
       "- name: me\n"
       "  user:\n"
       "    client-certificate-data: $(base64 -w0 $CLUSTER/admin.crt)\n"
       "    client-key-data: $(base64 -w0 $CLUSTER/admin.key)\n"
       "END\n"
       "cat >two/config <<END\n"
       "current-context: stranger\n"
       "clusters:\n"
       "- {name: here, cluster: {server: 'https://127.0.0.1:6443/', certificate-authority: "
       "ca.crt}}\n"
       "users:\n"
       "- {name: me, user: {token: not-the-token}}\n"
       "- {name: other, user: {token: not-the-token}}\n"
       "contexts:\n"
       "- {name: work, context: {cluster: here, user: me, namespace: $NAMESPACE}}\n"
       "- {name: stranger, context: {cluster: here, user: other}}\n"
       "END");
    setenv("KUBECONFIG", "missing:empty::one/config:two/config", 1);
    assert_logs_in(DOCTOR);
    assert_has(ok(DOCTOR " --namespace other").out, "the namespace other at");
    assert_lacks(assert_refused(DOCTOR " --context stranger", "log in"), "not-the-token");
    assert_refused(DOCTOR " --context nowhere", "no context named nowhere");
    assert_refused(DOCTOR " --namespace a/b", "cannot be a namespace");
    assert_refused("KUBECONFIG=two/config:one/config " DOCTOR " --context work", "401");
    assert_refused("KUBECONFIG=empty " DOCTOR, "no Kubernetes cluster is configured");
    ok("mkdir .kube && kubectl config view --flatten >.kube/config");
    assert_logs_in("KUBECONFIG= HOME=$PWD " DOCTOR);
}

E2E(kubernetes_client, the_server_is_checked_and_the_user_is_the_configured_one)
{
    use_cluster();
    edit("user = {token: \"stale-token\", tokenFile: (env.PWD + \"/token\")}");
    ok("echo test-admin >token");
    assert_logs_in(DOCTOR);
    edit("cluster[\"tls-server-name\"] = \"another.invalid\"");
    assert_refused(DOCTOR, "another.invalid");
    edit("cluster = {server: cluster.server}");
    assert_refused(DOCTOR, "certificate");
    edit("cluster[\"insecure-skip-tls-verify\"] = true");
    assert_logs_in(DOCTOR);
    edit("user.as = \"visitor\"");
    assert_refused(DOCTOR, "may not: create pods, get pods,");
}

E2E(kubernetes_client, a_pod_uses_its_service_account)
{
    use_cluster();
    write_file("in-pod", "mount -t tmpfs none /var/run\n"
                         "account=/var/run/secrets/kubernetes.io/serviceaccount\n"
                         "mkdir -p $account && cp $CLUSTER/ca.crt $account\n"
                         "printf test-admin >$account/token\n"
                         "printf $NAMESPACE >$account/namespace\n"
                         "export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=6443\n"
                         "KUBECONFIG=missing exec \"$@\"\n");
    assert_logs_in("unshare --mount sh -e in-pod env " DOCTOR);
}

/* Each run of the plugin adds a line to `runs`, and then does what `body` says. */
static void use_plugin(const char *body)
{
    write_file("../plugin",
               text("#!/bin/sh\ncd $1; echo \"$KUBERNETES_EXEC_INFO\" >>runs\n"
                    "give() { jq -n \"{kind: \\\"ExecCredential\\\", status: $1}\"; }\n"
                    "%s\n",
                    body));
    ok("chmod +x ../plugin && rm -f runs");
    edit("user = {exec: {apiVersion: \"client.authentication.k8s.io/v1\", command: \"./plugin\", "
         "args: [env.PWD], env: [{name: \"WORD\", value: \"admin\"}], provideClusterInfo: true}}");
}

E2E(kubernetes_client, a_credential_plugin_runs_when_it_is_due_and_leaves_nothing)
{
    use_cluster();
    use_plugin("mark child & await child; echo noise >&2; give '{token: (\"test-\" + env.WORD)}'");
    assert_logs_in(DOCTOR);
    assert_dead("child");
    ok("test $(wc -l <runs) = 1");
    assert_json("runs", ".spec.interactive == false and (.spec.cluster.server | test(\"6443\"))");

    use_plugin("give '{token: \"test-admin\", expirationTimestamp: \"2020-01-01T00:00:00Z\"}'");
    assert_logs_in(DOCTOR);
    ok("test $(wc -l <runs) -gt 2");

    use_plugin(
        "test $(wc -l <runs) = 1 && give '{token: \"revoked\"}' && exit\n"
        "export CERTIFICATE=\"$(cat $CLUSTER/admin.crt)\" KEY=\"$(cat $CLUSTER/admin.key)\"\n"
        "give '{clientCertificateData: env.CERTIFICATE, clientKeyData: env.KEY, "
        "expirationTimestamp: (now + 3600 | todate)}'");
    assert_logs_in(DOCTOR);
    ok("test $(wc -l <runs) = 2");

    use_plugin("give '{token: \"test-admin\"}'; echo test-admin has run out >&2; exit 3");
    assert_refused(DOCTOR, "status 3: [redacted] has run out");
    use_plugin("mark flood yes test-admin");
    assert_refused(DOCTOR, "printed more than");
    assert_dead("flood");
    edit("user.exec += {command: \"no-such-plugin\", installHint: \"ask Ann\"}");
    assert_refused(DOCTOR, "no-such-plugin is not installed: ask Ann");
}

E2E(kubernetes_client, a_proxy_carries_everything_and_no_credential_is_kept)
{
    use_cluster();
    setenv("PORT", job_first_line(start("exec flaky-kubernetes")), 1);
    use_plugin("give '{token: (\"test-\" + env.WORD)}'");
    edit("cluster += {server: \"https://cluster.invalid\", \"tls-server-name\": \"localhost\", "
         "\"proxy-url\": (\"http://me:proxy-password@127.0.0.1:\" + env.PORT)}");
    struct job *job = start("exec " SANDBOX " --receipt r.json -- sh -c 'echo up; cat'");
    cr_assert_str_eq(job_first_line(job), "up");
    ok("grep -rq cluster.invalid $CUSTODY_STATE_DIR");
    exits(1, "grep -rE 'test-admin|proxy-password' $CUSTODY_STATE_DIR");
    job_close_input(job);
    job_exits(job, 0);
    exits(1, "grep -E 'test-admin|proxy-password' r.json");
    assert_no_pods();
}

E2E(kubernetes_client, it_waits_when_told_to_and_a_watch_resumes)
{
    use_cluster();
    setenv("PORT", job_first_line(start("exec flaky-kubernetes")), 1);
    edit("cluster = {server: (\"http://127.0.0.1:\" + env.PORT)} | user = {token: \"test-admin\"}");
    cr_assert_str_eq(output(SANDBOX " --receipt r.json -- echo ran"), "ran");
    assert_json("r.json", ".release.verified");
    assert_has(output("cut -d' ' -f1 requests | xargs"), "create create watch watch list");
    ok("for kind in create exec; do set -- $(grep $kind requests); "
       "test $(($4 - $2)) -ge 1000 || exit; done");
}

E2E(kubernetes_client, the_role_in_the_docs_is_enough)
{
    use_cluster();
    ok("sed -n '/^apiVersion: rbac/,/^```/p' $(cat %s)/docs/kubernetes.md | sed '$d' >role.yaml",
       built_path("source"));
    ok("kubectl create serviceaccount custody && kubectl create token custody >token");
    ok("cp $KUBECONFIG admin.conf");
    edit("user = {tokenFile: (env.PWD + \"/token\")}");
    assert_refused(DOCTOR, "delete pods, get pods/exec");
    assert_has(exits(125, SANDBOX " -- true").err, "cannot create resource \"pods\"");
    assert_journal_empty();

    ok("export KUBECONFIG=admin.conf; kubectl create --validate=false -f role.yaml && "
       "kubectl create rolebinding custody --role custody --serviceaccount $NAMESPACE:custody");
    wait_until(DOCTOR " | grep '^ok .* kubernetes'");
    cr_assert_str_eq(output("echo ran | " SANDBOX " --receipt r.json --require-proof -- cat"),
                     "ran");
    ok("custody sweep --remote kubernetes");
    assert_no_pods();
}
