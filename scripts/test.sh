#!/usr/bin/env bash
# Runs every test that this machine can host, and ends by saying what failed and what was skipped.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit
source scripts/tools.sh

SLUICE_SKIPPED=$(mktemp)
export SLUICE_SKIPPED AWS_EC2_METADATA_DISABLED=true
trap 'rm -f "$SLUICE_SKIPPED"' EXIT

cargo test --locked --workspace --no-run || exit
step cargo test --workspace --exclude sluice-e2e --no-fail-fast
if command -v nasm >/dev/null; then step cargo test --package sluice-gzip --features isal; else step skip nasm; fi
step pytest --quiet python
step e2e/run.sh api
step e2e/run.sh pods

if [[ -s $SLUICE_SKIPPED ]]; then
  printf '\nSome tests were skipped, for lack of:\n'
  sort -u "$SLUICE_SKIPPED" | sed 's/^/  - /'
fi
finish
