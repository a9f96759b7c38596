#!/usr/bin/env bash
# Writes what a release publishes: the archive, the chart package, the command's wheel, the SDK's wheel and checksums.
# usage: dist.sh STATIC_BINARY FOLDER REPOSITORY:TAG
set -euo pipefail
binary=$(realpath "$1") out=$(realpath -m "$2")
if [[ ! $3 =~ ^([[:alnum:]._:/-]+):([[:alnum:]._-]+)$ ]]; then
  echo "the image $3 is not REPOSITORY:TAG" >&2
  exit 2
fi
repository=${BASH_REMATCH[1]} tag=${BASH_REMATCH[2]}
cd "$(dirname "$(realpath "$0")")/.."
source scripts/tools.sh
scripts/install-tools.sh python
hash helm 2>/dev/null || scripts/install-tools.sh conda

read -r _ version < <("$binary" --version)
name=sluice-$version-linux-$(uname -m)
# A release publishes one image for both, and says so with `any`.
architecture=${IMAGE_ARCHITECTURE:-$(uname -m | sed -e s/x86_64/amd64/ -e s/aarch64/arm64/)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Only tracked files, so that nothing left by a local run is shipped.
mkdir -p "$work/$name" "$work/out" "$out"
git ls-files -z LICENSE README.md docs examples | xargs -0 cp --parents -t "$work/$name"
git ls-files -z python charts | xargs -0 cp --parents -t "$work"
cp "$binary" "$work/$name/"
sed -i -e "s|^  repository: .*|  repository: \"$repository\"|" -e "s|^  tag: .*|  tag: \"$tag\"|" \
  -e "s|^  architecture: .*|  architecture: $architecture|" "$work/charts/sluice/values.yaml"

tar -C "$work" --owner=0 --group=0 --sort=name -czf "$work/out/$name.tar.gz" "$name"
helm package "$work/charts/sluice" --version "$version" --app-version "$version" --destination "$work/out" >/dev/null
python scripts/pack-wheel.py "$binary" "$version" "$work/out"
python -m build --wheel --outdir "$work/out" "$work/python" >/dev/null
(cd "$work/out" && sha256sum -- * | tee "$out/SHA256SUMS")
mv "$work"/out/* "$out/"
