#!/usr/bin/env bash
# A real Kubernetes cluster and an S3 server for end-to-end tests, sealed in
# Linux namespaces. It needs no container engine and no image registry.
#
#   hub     10.77.0.1     etcd, API server, controller manager, scheduler, DNS, S3
#   node N  10.77.0.1N    containerd, kubelet, kube-proxy; its pods get 10.78.N.0/24
#
# The hub and every node are each a "box": private network, mount, PID, IPC and
# UTS namespaces. Nodes are wired to the hub and the hub to nothing, so no packet
# can leave. Killing a box's first process takes its processes, mounts, links and
# firewall rules with it.
set -euo pipefail

usage() {
  cat >&2 <<'USAGE'
usage: CLUSTER_DIR=DIR cluster.sh COMMAND

  check [--control-plane]       fail, with the reason, unless this machine can host it
  up [--control-plane]          start a new cluster (the flag: no nodes, needs no root)
  down                          stop it and delete its state; the logs stay until the next up
  env                           print its settings as shell exports
  exec CMD...                   run CMD on the cluster's network, with those settings
  load-image TAR...             import image archives on every node
  node-start N                  add node N (1-9), or boot it again
  node-kill N                   cut its power
  node-exec N CMD...            run CMD on it

  CLUSTER_DIR          holds all state (required; not under /tmp, /run or /var)
  CLUSTER_NODES        how many nodes `up` starts (default: 1)
  CLUSTER_NODE_MEMORY  memory cap of each node (default: 8G)
  CLUSTER_S3           minio or none (default: minio)
USAGE
  exit 2
}

[[ $# -gt 0 && -n ${CLUSTER_DIR:-} ]] || usage

SELF=$(realpath "${BASH_SOURCE[0]}")
ROOT=${SELF%/e2e/cluster/*}
DIR=$(realpath -m "$CLUSTER_DIR")
RUN=$DIR/run
LOGS=$DIR/logs
PKI=$RUN/pki
# shellcheck source=scripts/tools.sh
source "$ROOT/scripts/tools.sh"
CALLER_PATH=$PATH
PATH=$SLUICE_CACHE/tools/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH

S3_SERVER=${CLUSTER_S3:-minio}
HUB_IP=10.77.0.1
POD_NET=10.78.0.0/16
SERVICE_NET=10.96.0.0/16
API_SERVICE_IP=10.96.0.1
API_URL=https://$HUB_IP:6443
S3_PORT=9000
S3_URL=http://$HUB_IP:$S3_PORT
S3_REGION=us-east-1
S3_BUCKET=test-bucket
PAUSE_IMAGE=localhost/pause:test
BUSYBOX_IMAGE=localhost/busybox:test
CGROUP=test-cluster-$(printf %s "$DIR" | sha256sum | cut -c1-8)

say() { printf 'cluster: %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }

# await SECONDS WHAT CMD...: retry CMD until it succeeds.
await() {
  local deadline=$((SECONDS + $1)) what=$2 output
  shift 2
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "gave up waiting for $what (logs: $LOGS) $output"
    sleep 0.2
  done
}

# shellcheck source=e2e/cluster/box.sh
source "$ROOT/e2e/cluster/box.sh"
# shellcheck source=e2e/cluster/hub.sh
source "$ROOT/e2e/cluster/hub.sh"
# shellcheck source=e2e/cluster/node.sh
source "$ROOT/e2e/cluster/node.sh"

cmd_check() {
  hash kube-apiserver etcd coredns ip 2>/dev/null || die "it needs Kubernetes and iproute2: run \`make tools\`"
  ((EUID == 0)) || unshare --user --map-root-user --net ip link set lo up 2>/dev/null ||
    die "it needs root or unprivileged user namespaces"
  [[ ${1:-} == --control-plane ]] || check_node_host
}

cmd_up() {
  local nodes=${CLUSTER_NODES:-1} n
  case ${1:-} in
    --control-plane) nodes=0 ;;
    '') ;;
    *) usage ;;
  esac
  [[ $nodes == [0-9] ]] || die "CLUSTER_NODES is 0 to 9"
  [[ $S3_SERVER =~ ^(minio|none)$ ]] || die "unknown S3 server: $S3_SERVER"
  cmd_check "$@"
  box_gone hub >/dev/null || die "already up"

  cmd_down
  [[ ! -e $RUN ]] || die "$RUN is in the way"
  umask 022
  mkdir -p "$LOGS"
  rm -f "$LOGS"/{hub,etcd,apiserver,controller-manager,scheduler,dns,s3,node[1-9]*}.log
  mkdir -m 700 "$RUN"
  record_cgroups
  touch "$RUN/$CGROUP"
  trap cmd_down EXIT

  start_hub
  [[ $S3_SERVER == none ]] || start_s3
  start_control_plane
  for ((n = 1; n <= nodes; n++)); do boot_node "$n"; done
  await 60 "the controllers" kube get serviceaccount/default configmap/kube-root-ca.crt
  for ((n = 1; n <= nodes; n++)); do await_node "node$n"; done
  [[ $S3_SERVER == none ]] || await_s3

  trap - EXIT
  say "up after $SECONDS s (nodes: $nodes, S3: $S3_SERVER)"
}

cmd_down() {
  local node
  # Only a directory that `up` made holds this marker.
  [[ -e $RUN/$CGROUP ]] || return 0
  for node in $(running_nodes); do box_kill "$node"; done
  box_kill hub
  await 30 "the cluster's cgroups to empty" remove_cgroups
  rm -rf --one-file-system "$RUN"
}

cmd_env() {
  box_pid hub >/dev/null || die "the cluster is not up"
  printf 'export %s=%q\n' PATH "$CALLER_PATH" KUBECONFIG "$RUN/admin.conf" \
    KUBECACHEDIR "$RUN/cache" HELM_CACHE_HOME "$RUN/helm" HELM_CONFIG_HOME "$RUN/helm" \
    HELM_DATA_HOME "$RUN/helm" AWS_EC2_METADATA_DISABLED true \
    SLUICE_E2E_KUBECONFIG "$RUN/admin.conf" SLUICE_E2E_HOST "$HUB_IP" SLUICE_E2E_CLUSTER "$SELF"
  [[ -e $RUN/s3-keys ]] || return 0
  read -r S3_KEY S3_SECRET <"$RUN/s3-keys"
  printf 'export %s=%q\n' AWS_ENDPOINT_URL "$S3_URL" AWS_REGION "$S3_REGION" \
    AWS_DEFAULT_REGION "$S3_REGION" AWS_ACCESS_KEY_ID "$S3_KEY" \
    AWS_SECRET_ACCESS_KEY "$S3_SECRET" CLUSTER_S3_BUCKET "$S3_BUCKET"
}

# CMD keeps the caller's files and working directory; its network and DNS are the hub's.
cmd_exec() {
  (($#)) || usage
  local settings
  settings=$(cmd_env)
  box_entry hub
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY AWS_SESSION_TOKEN AWS_PROFILE
  eval "$settings"
  # shellcheck disable=SC2016
  exec "${ENTER[@]}" --net unshare --mount \
    sh -c 'mount --bind "$0" /etc/resolv.conf && exec "$@"' "$RUN/resolv.conf" "$@"
}

case $1 in
  check | up | down | env | exec | load-image | node-start | node-kill | node-exec) "cmd_${1//-/_}" "${@:2}" ;;
  _box-init) box_init "$2" ;;
  _join-cgroup) join_cgroup "${@:2}" ;;
  *) usage ;;
esac
