#!/usr/bin/env bash
# Builds, starts a cluster, runs one end-to-end suite on it, and takes the cluster down.
# usage: run.sh api|pods [FILTER and other arguments of the test binary]
#
#   api    the tests that need only an API server
#   pods   the tests with real pods, on two nodes
#
# With CLUSTER_DIR set to a cluster that is already up, it is used and left up.
# docs/testing.md says how to run `pods` on a cluster of your own.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
source scripts/tools.sh
suite=${1:?usage: run.sh api|pods [FILTER]}
shift
cluster=$PWD/e2e/cluster/cluster.sh
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
images=("$target/sluice-image.tar" "$target/e2e-crawler-image.tar" ${SLUICE_E2E_EXTRA_IMAGE:+"$SLUICE_E2E_EXTRA_IMAGE"})

cargo_test() { cargo test --workspace --test "$suite" "$@"; }

build() {
  if [[ $suite == pods ]]; then
    make --silent image PROFILE=dev
    e2e/crawler-image.sh "${images[1]}"
  else
    cargo build
  fi
  cargo_test --no-run
}

if [[ $suite == pods && -n ${SLUICE_E2E_KUBECONFIG:-} ]]; then
  : "${SLUICE_E2E_HOST:?set it to the address at which pods reach this machine}"
  read -ra load <<<"${SLUICE_E2E_LOAD_IMAGE:?set it to a command that loads an image archive into the cluster}"
  build
  for image in "${images[@]}"; do "${load[@]}" "$image"; done
  CI='' skip "a node to kill, which only the cluster in e2e/cluster has"
  cargo_test -- --skip node_loss:: "$@"
  exit
fi

shape=(--control-plane) advice=
[[ $suite == api ]] || shape=() advice='; or name a kind cluster, as docs/testing.md shows'
export CLUSTER_DIR=${CLUSTER_DIR:-$SLUICE_CACHE/cluster-$$} CLUSTER_NODES=2 CLUSTER_S3=none
if ! reason=$("$cluster" check "${shape[@]}" 2>&1); then
  skip "a cluster for the \"$suite\" tests (${reason#cluster: }$advice)"
  exit
fi

take_down() {
  "$cluster" down
  rm -rf "$target/e2e-logs"
  mv "$CLUSTER_DIR/logs" "$target/e2e-logs"
  rmdir --ignore-fail-on-non-empty "$CLUSTER_DIR"
}

build
if ! "$cluster" env &>/dev/null; then
  trap take_down EXIT
  "$cluster" up "${shape[@]}"
fi
[[ $suite == api ]] || "$cluster" load-image "${images[@]}"
# The tests mostly wait, so more of them run at once than a small machine has cores.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-4}
cargo_test --config "target.'cfg(all())'.runner = ['$cluster', 'exec']" -- "$@"
