#!/usr/bin/env bash
# Gets `sluice` in each of the ways that users do, and runs an example with it outside the checkout.
# It builds with the dev profile, so that it compiles no dependency a second time.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
source scripts/tools.sh
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# run_example BINARY EXAMPLES
run_example() (
  cd "$(mktemp -d -p "$work")"
  cp -r "$2/issuers/." .
  "$1" run .
)

cargo install --quiet --locked --debug --root "$work/installed" --path cli
run_example "$work/installed/bin/sluice" "$PWD/examples"

image=localhost:5000/released:0123
make dist PROFILE=dev DIST="$work/dist" IMAGE=$image
(cd "$work/dist" && sha256sum --check --quiet SHA256SUMS)
tar -C "$work" -xzf "$work"/dist/sluice-*-linux-*.tar.gz
run_example "$work"/sluice-*/sluice "$work"/sluice-*/examples
helm template "$work"/dist/sluice-*.tgz >"$work/rendered.yaml"
grep -F "image: \"$image\"" "$work/rendered.yaml"
pip install --quiet --disable-pip-version-check --no-index --target "$work/wheel" "$work"/dist/sluice_sdk-*.whl
(cd "$work/wheel" && python -c 'import sluice, squirro.sdk')
scripts/try-wheel.sh "$work"/dist/sluice_cli-*.whl
