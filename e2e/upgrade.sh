#!/usr/bin/env bash
# Runs the upgrade test: a pipeline starts on the first release, and goes on under this build.
# usage: upgrade.sh [STATIC_BINARY_OF_THE_FIRST_RELEASE]     (default: build it from the history)
set -euo pipefail
binary=${1:+$(realpath "$1")}
cd "$(dirname "$(realpath "$0")")/.."
first_release=2d4b211
work=$(realpath -m "${CARGO_TARGET_DIR:-target}/first-release")

mkdir -p "$work/source"
git archive "$first_release" | tar -x -C "$work/source"
if [[ -z $binary ]]; then
  CARGO_TARGET_DIR=$work/target make --silent -C "$work/source" static PROFILE=dev
  binary=$work/target/static/sluice
fi
install -D "$binary" "$work/image/usr/local/bin/sluice"
scripts/pack-image.sh localhost/sluice:first "$work/image.tar" '["/usr/local/bin/sluice"]' "$work/image"

export SLUICE_E2E_FIRST_CHART=$work/source/charts/sluice SLUICE_E2E_EXTRA_IMAGE=$work/image.tar
exec e2e/run.sh pods upgrade:: --ignored
