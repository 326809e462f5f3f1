/* The indexed Job of docs/batch.md, as it is written there. */
#include "tests/kubernetes/cluster.h"

#define OUR_IMAGE "localhost/with-custody:1"

static void add_custody_to_busybox(void)
{
    ok("cp -R $CLUSTER/image . && install -D %s top/bin/custody && tar -C top -cf image/top.tar "
       "bin",
       built_path("bin/custody-static"));
    ok("jq --arg layer sha256:$(sha256sum image/top.tar | cut -d' ' -f1) "
       "'.rootfs.diff_ids += [$layer]' $CLUSTER/image/config.json >image/config.json");
    write_file("image/manifest.json", "[{\"Config\": \"config.json\", \"RepoTags\": [\"" OUR_IMAGE
                                      "\"], \"Layers\": [\"layer.tar\", \"top.tar\"]}]");
    ok("tar -C image -c manifest.json config.json layer.tar top.tar | "
       "ctr -a $CLUSTER/containerd.sock -n k8s.io images import --no-unpack -");
}

/* The claim `trials` is the folder data. */
static void make_volume(void)
{
    ok("mkdir data && kubectl create --validate=false -f - <<END\n"
       "apiVersion: v1\n"
       "kind: PersistentVolume\n"
       "metadata: {name: $NAMESPACE}\n"
       "spec:\n"
       "  accessModes: [ReadWriteMany]\n"
       "  capacity: {storage: 1Gi}\n"
       "  hostPath: {path: $PWD/data}\n"
       "  claimRef: {namespace: $NAMESPACE, name: trials}\n"
       "---\n"
       "apiVersion: v1\n"
       "kind: PersistentVolumeClaim\n"
       "metadata: {name: trials}\n"
       "spec:\n"
       "  accessModes: [ReadWriteMany]\n"
       "  resources: {requests: {storage: 1Gi}}\n"
       "  volumeName: $NAMESPACE\n"
       "END");
}

E2E(kubernetes_job, the_example_runs_each_trial_once)
{
    use_cluster();
    add_custody_to_busybox();
    make_volume();
    ok("jq -nc 'range(16) | {id: \"t\\(.)\", command: [\"sh\", \"-c\", \"echo \\(.) >>ran; test "
       "\\(.) != 5\"]}' "
       ">data/trials.jsonl");
    ok("sed -n '/^apiVersion: batch/,/^```/p' \"$(cat %s)/docs/batch.md\" | "
       "sed '$d; s|your-image-with-custody|" OUR_IMAGE "|' | "
       "kubectl create -f -",
       built_path("source"));
    ok("kubectl wait --for condition=Complete --timeout 110s job/trials || kubectl get pods >&2");

    ok(API "/apis/batch/v1/namespaces/$NAMESPACE/jobs/trials >job");
    assert_json("job", ".status | .succeeded == 8 and .failed == null");
    ok("sort -n data/ran | diff - <(seq 0 15)");
    ok("jq -s . data/results/*/results.jsonl >results");
    assert_json("results", "length == 16 and map(select(.outcome != \"passed\").id) == [\"t5\"]");
    assert_has(sh("custody report data/results/*").out, "t15");
}
