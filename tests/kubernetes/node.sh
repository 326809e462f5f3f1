#!/bin/bash
# node.sh TOOLS FOLDER: the first process in the namespaces of with_cluster.sh. It starts the
# cluster, creates FOLDER/ready, and then serves cluster-part.
set -eu
tools=$1 folder=$2
export PATH=$tools/bin:$tools/usr/bin:$tools/usr/sbin:/usr/bin:/usr/sbin:/bin:/sbin HOME=$folder
address=10.99.0.1
declare -A pids

if [ $$ != 1 ]; then
    echo "This changes mounts and the network, so only with_cluster.sh may run it." >&2
    exit 1
fi

await() {
    local deadline=$((SECONDS + 150))
    until "$@" >/dev/null 2>&1; do
        for part in "${!pids[@]}"; do
            kill -0 "${pids[$part]}" 2>/dev/null || { echo "$part has exited" && exit 1; }
        done
        [ "$SECONDS" -lt "$deadline" ] || { echo "waited in vain for: $*" && exit 1; }
        sleep 0.3
    done
}

get() { curl -sf --max-time 5 --cacert ca.crt --cert admin.crt --key admin.key "$1"; }
api() { get "https://127.0.0.1:6443$1"; }

# The machine

mount_cgroups() {
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
        umount --lazy /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mkdir /sys/fs/cgroup/node
        echo 0 >/sys/fs/cgroup/node/cgroup.procs
        return
    fi
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controllers _; do
        [ -n "$controllers" ] || continue
        mkdir "/sys/fs/cgroup/${controllers#name=}"
        mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done </proc/self/cgroup
}

# The kubelet sees the values that it insists on, and cannot write the machine's.
hide_sysctls() {
    for group in kernel vm; do mount --bind -o ro "/proc/sys/$group" "/proc/sys/$group"; done
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=$(mktemp -p /run)
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
}

prepare_machine() {
    busybox hostname node1
    # The machine's own containerd uses the same fixed paths.
    for path in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$path"; done
    mount_cgroups
    hide_sysctls
    mkdir kubelet /var/lib/kubelet
    mount --bind kubelet /var/lib/kubelet
    # unshare made the mounts private, so they are shared only within this namespace.
    mount --make-rshared /
    busybox ip link set lo up
    busybox ip addr add "$address/32" dev lo
}

# Configuration

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -keyout "$1.key" -out "$1.crt" -subj "${@:2}"
}

write_credentials() {
    local signed=(-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
    certificate ca /CN=test-ca
    certificate server /CN=server "${signed[@]}" \
        -addext "subjectAltName=IP:127.0.0.1,IP:$address,DNS:localhost"
    certificate admin /O=system:masters/CN=admin "${signed[@]}"
    openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
    printf '%s\n' test-admin,admin,1,system:masters test-counted,counted,2,system:masters >tokens.csv
    cat >admin.conf <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "t",
 "contexts": [{"name": "t", "context": {"cluster": "t", "user": "t"}}],
 "clusters": [{"name": "t", "cluster":
   {"server": "https://127.0.0.1:6443", "certificate-authority": "$folder/ca.crt"}}],
 "users": [{"name": "t", "user":
   {"client-certificate": "$folder/admin.crt", "client-key": "$folder/admin.key"}}]}
END
    # audit.jsonl gets a line for each request that is made with the token test-counted.
    cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, users: [counted]}]
END
}

# Root may lack CAP_SYS_RESOURCE, so nothing lowers its OOM score. There is no registry, so images
# are never collected.
write_settings() {
    mkdir cni
    cat >cni/10.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
 "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.99.1.0/24"}}]}
END
    cat >containerd.toml <<END
version = 2
root = "$folder/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
    "io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.btrfs"]
[grpc]
address = "$folder/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$tools/usr/lib/cni"
conf_dir = "$folder/cni"
END
    cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $address
containerRuntimeEndpoint: unix://$folder/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /run/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
tlsCertFile: $folder/server.crt
tlsPrivateKeyFile: $folder/server.key
authentication: {x509: {clientCAFile: $folder/ca.crt}}
END
}

# Images

make_layer() {
    mkdir -p image/root/{bin,etc,tmp}
    chmod 1777 image/root/tmp
    cp "$(command -v busybox)" image/root/bin
    chroot image/root /bin/busybox --install -s /bin
    tar -C image/root -cf image/layer.tar .
}

# import_image NAME COMMAND
import_image() {
    jq -n --argjson command "$2" --arg architecture "$(dpkg --print-architecture)" \
        --arg layer "sha256:$(sha256sum image/layer.tar | cut -d' ' -f1)" \
        '{$architecture, os: "linux", config: {Env: ["PATH=/bin"], Cmd: $command},
          rootfs: {type: "layers", diff_ids: [$layer]}}' >image/config.json
    jq -n --arg name "$1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' \
        >image/manifest.json
    tar -C image -c manifest.json config.json layer.tar |
        ctr -a containerd.sock -n k8s.io images import -
}

# The parts

become() {
    local client=(--kubeconfig admin.conf --leader-elect=false --secure-port 0)
    case $1 in
    etcd)
        exec etcd --data-dir /run/etcd --listen-peer-urls http://127.0.0.1:2380 \
            --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
        ;;
    containerd) exec containerd -c containerd.toml ;;
    apiserver)
        exec kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
            --advertise-address "$address" --service-cluster-ip-range 10.99.2.0/24 \
            --tls-cert-file server.crt --tls-private-key-file server.key --client-ca-file ca.crt \
            --token-auth-file tokens.csv --authorization-mode RBAC \
            --service-account-issuer https://kubernetes.default.svc \
            --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
            --kubelet-client-certificate admin.crt --kubelet-client-key admin.key \
            --kubelet-certificate-authority ca.crt --kubelet-preferred-address-types InternalIP \
            --audit-policy-file audit.yaml --audit-log-path audit.jsonl
        ;;
    controller)
        exec kube-controller-manager "${client[@]}" --root-ca-file ca.crt \
            --service-account-private-key-file accounts.key --flex-volume-plugin-dir /run/volume-plugins
        ;;
    scheduler) exec kube-scheduler "${client[@]}" ;;
    kubelet) exec kubelet --config kubelet.yaml --kubeconfig admin.conf --node-ip "$address" ;;
    esac
}

start() {
    for part; do
        [ -z "${pids[$part]-}" ] || continue
        become "$part" </dev/null >>"$part.log" 2>&1 &
        pids[$part]=$!
    done
}

stop() {
    [ -n "${pids[$1]-}" ] || return 0
    kill -KILL "${pids[$1]}"
    wait "${pids[$1]}" || true
    unset "pids[$1]"
}

apiserver_is_ready() { api /readyz; }

kubelet_is_ready() {
    get http://127.0.0.1:10248/healthz && api /api/v1/nodes/node1 |
        jq -e '.spec.taints == null and any(.status.conditions[]; .type + .status == "ReadyTrue")'
}

cd "$folder"
prepare_machine
write_credentials
write_settings
start etcd containerd apiserver
make_layer
await ctr -a containerd.sock version
import_image localhost/pause:1 '["/bin/sleep", "2147483647"]'
import_image localhost/busybox:1 '["/bin/sh"]'
await apiserver_is_ready
start controller scheduler kubelet
await api /api/v1/namespaces/default/serviceaccounts/default
await kubelet_is_ready

mkfifo requests
touch ready
while read -r verb name asker; do
    "$verb" "$name"
    [ "$verb" = stop ] || await "${name}_is_ready"
    touch "done.$asker"
done <>requests
