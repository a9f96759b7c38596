# shellcheck shell=bash
# Nodes: containerd, the kubelet and kube-proxy in a box, with their cgroups and images.

# Nodes live below the cgroups of whoever ran `up`, so its limits hold for them too.
# Each line of $RUN/cgroups is a hierarchy's mount point and the cluster's group in it.
record_cgroups() {
  local controllers path root
  while IFS=: read -r _ controllers path; do
    root=/sys/fs/cgroup/${controllers#name=}
    [[ ! $controllers || ! -d $root ]] || echo "$root $root${path%/}/$CGROUP"
  done </proc/self/cgroup >"$RUN/cgroups"
}

make_cgroups() {
  local base group
  while read -r _ base; do
    for group in "$base" "$base/$1"; do
      [[ ! -d $group ]] || continue
      mkdir "$group"
      if [[ -e $group/cpuset.cpus ]]; then
        cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
        cat "$group/../cpuset.mems" >"$group/cpuset.mems"
      fi
    done
    # By default all the pods together would get the CPU share of one process, and starve on a busy machine.
    [[ ! -e $base/cpu.shares ]] || echo 8192 >"$base/cpu.shares"
    [[ ! -e $group/memory.limit_in_bytes ]] || echo "${CLUSTER_NODE_MEMORY:-8G}" >"$group/memory.limit_in_bytes"
  done <"$RUN/cgroups"
}

# join_cgroup NODE CMD...
join_cgroup() {
  local base
  while read -r _ base; do echo 0 >"$base/$1/cgroup.procs"; done <"$RUN/cgroups"
  exec "${@:2}"
}

# remove_cgroups [NODE]
remove_cgroups() {
  local base
  while read -r _ base; do
    [[ ! -d $base/${1:-} ]] || find "$base/${1:-}" -depth -type d -delete || return
  done <"$RUN/cgroups"
}

node_mounts() {
  local home=$1 root base setting
  mkdir -p "$home"/{cgroup,sysctl,lib,log}

  # The node sees its own cgroups as the whole tree.
  mount -t tmpfs tmpfs "$home/cgroup"
  while read -r root base; do
    mkdir "$home/cgroup/${root##*/}"
    mount --bind "$base/${home##*/}" "$home/cgroup/${root##*/}"
  done <"$RUN/cgroups"
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount --move "$home/cgroup" /sys/fs/cgroup

  # The kubelet insists on these machine-wide settings. It is shown files that
  # hold the values it wants, and the real ones are read-only to it.
  mount --bind -o ro /proc/sys/vm /proc/sys/vm
  mount --bind -o ro /proc/sys/kernel/keys /proc/sys/kernel/keys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local file=${setting%=*}
    echo "${setting#*=}" >"$home/sysctl/${file##*/}"
    mount --bind -o ro "$home/sysctl/${file##*/}" "/proc/sys/$file"
  done

  # containerd, CNI and the kubelet each have some paths that cannot be configured.
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /tmp
  mount --bind "$home/lib" /var/lib
  mount --bind "$home/log" /var/log
  mount --make-rshared /
}

write_node_config() {
  local n=$1 name=node$1 home=$RUN/node$1
  identity "$name" "/O=system:nodes/CN=system:node:$name" "IP:10.77.0.1$n,DNS:$name"
  mkdir -p "$home/cni"
  cat >"$home/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.78.$n.0/24", "dataDir": "/run/cni-addresses"}
}]}
JSON
  # restrict_oom_score_adj: no pod is shielded from the OOM killer at the host's expense.
  cat >"$home/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE_IMAGE"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "$home/cni"
TOML
  # A threshold of 0% turns an eviction signal off, and one of 100% image collection.
  cat >"$home/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/$name.crt"
tlsPrivateKeyFile: "$PKI/$name.key"
clusterDNS: [$HUB_IP]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
nodeLeaseDurationSeconds: 16
nodeStatusUpdateFrequency: 4s
YAML
  # The zeros leave the machine-wide connection tracking settings alone.
  cat >"$home/proxy.yaml" <<YAML
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "$RUN/proxy.conf"}
mode: iptables
clusterCIDR: $POD_NET
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
YAML
}

wire_node() {
  local n=$1 name=node$1 ip=10.77.0.1$1
  on_net hub ip -batch - <<IP
link add $name type veth peer name eth0 address 02:00:00:77:00:1$n netns $(box_pid "$name")
link set $name master lan up
route replace 10.78.$n.0/24 via $ip
route replace $SERVICE_NET via $ip metric $n
IP
  on_net "$name" ip -batch - <<IP
address add $ip/24 dev eth0
link set eth0 up
route add $POD_NET via $HUB_IP
route add $SERVICE_NET dev eth0
IP
  on_net "$name" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

check_node_host() {
  ((EUID == 0)) || die "nodes need root; try: up --control-plane"
  [[ -e /sys/fs/cgroup/memory/memory.limit_in_bytes ]] || die "nodes need cgroup v1"
  hash containerd kubelet 2>/dev/null || die "nodes need containerd and the kubelet: run \`make tools\`"
  local path
  for path in "$DIR" "$SLUICE_CACHE" "$SELF"; do
    [[ ! $path/ =~ ^/(run|tmp|var/lib|var/log)/ ]] || die "nodes mount over ${BASH_REMATCH[0]}: move $path"
  done
}

node_name() { [[ ${1:-} == [1-9] ]] || die "a node's number is 1 to 9"; echo "node$1"; }

boot_node() {
  local n=$1 name=node$1 image
  make_cgroups "$name"
  box_start "$name" bash "$SELF" _join-cgroup "$name" unshare --cgroup
  write_node_config "$n"
  wire_node "$n"
  daemon "$name" "$name-containerd" containerd --config "$RUN/$name/containerd.toml"
  [[ -e $RUN/images/pause.tar ]] || build_base_images
  await 30 "containerd on $name" in_box "$name" test -S /run/containerd/containerd.sock
  for image in "$RUN"/images/*.tar; do import_image "$name" "$image"; done
  daemon "$name" "$name-kubelet" kubelet --config "$RUN/$name/kubelet.yaml" \
    --kubeconfig "$RUN/$name.conf" --node-ip "10.77.0.1$n"
  daemon "$name" "$name-proxy" kube-proxy --config "$RUN/$name/proxy.yaml"
}

node_ready() {
  local state
  state=$(kube get node "$1" -o jsonpath='{.status.conditions[?(@.type=="Ready")].status} {.spec.taints[*].key}')
  [[ $state == True* && $state != *node.kubernetes.io* ]]
}

await_node() {
  await 90 "$1 to be Ready" node_ready "$1"
  await 60 "Services on $1" on_net "$1" curl -fsS --noproxy '*' -m 1 --cacert "$PKI/ca.crt" \
    "https://$API_SERVICE_IP/readyz"
}

running_nodes() {
  local n
  for n in {1..9}; do ! box_pid "node$n" >/dev/null || echo "node$n"; done
}

cmd_node_start() {
  local name
  name=$(node_name "$@")
  check_node_host
  box_pid hub >/dev/null || die "the cluster is not up"
  box_gone "$name" >/dev/null || die "$name is already running"
  boot_node "$1"
  await_node "$name"
}

cmd_node_kill() {
  local name
  name=$(node_name "$@")
  on_net hub ip link delete "$name"
  on_net hub ip route delete "$SERVICE_NET" metric "$1"
  box_kill "$name"
  await 30 "the cgroups of $name to empty" remove_cgroups "$name"
}

cmd_node_exec() {
  local name
  name=$(node_name "$@")
  in_box "$name" "${@:2}"
}

build_base_images() {
  local rootfs=$RUN/busybox applet
  mkdir -p "$RUN/images"
  install -D /bin/busybox "$rootfs/bin/busybox"
  install -d -m 1777 "$rootfs/tmp"
  for applet in $(/bin/busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$rootfs/bin/$applet"
  done
  "$ROOT/scripts/pack-image.sh" "$BUSYBOX_IMAGE" "$RUN/images/busybox.tar" '["/bin/sh"]' "$rootfs"
  "$ROOT/scripts/pack-image.sh" "$PAUSE_IMAGE" "$RUN/images/pause.tar" '["/bin/sleep", "2147483647"]' "$rootfs"
}

import_image() { in_box "$1" ctr -n k8s.io images import - <"$2" >>"$LOGS/$1.log"; }

# The copies are for nodes that start later.
cmd_load_image() {
  local nodes node archive
  nodes=$(running_nodes)
  [[ $nodes ]] || die "no node is running"
  cp "$@" "$RUN/images/"
  for node in $nodes; do
    for archive; do import_image "$node" "$archive"; done
  done
}
