#!/usr/bin/env bash
# Packs folders as the layers of an image that runs as a user other than root. It needs no container engine.
# The archive is in the OCI layout, which containerd, kind, Podman, skopeo and Docker all load.
# usage: pack-image.sh REGISTRY/NAME:TAG ARCHIVE ENTRYPOINT_AS_JSON FOLDER...
set -euo pipefail
name=$1 archive=$2 entrypoint=$3
shift 3

layout=$(mktemp -d "$archive.XXXXXX")
trap 'rm -rf "$layout"' EXIT
mkdir -p "$layout/blobs/sha256"

# blob MEDIA_TYPE: stores standard input, and sets digest and descriptor.
blob() {
  cat >"$layout/new"
  digest=$(sha256sum <"$layout/new" | cut -d' ' -f1)
  descriptor=$(printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %s' \
    "$1" "$digest" "$(stat -c %s "$layout/new")")
  mv "$layout/new" "$layout/blobs/sha256/$digest"
}

layers='' diff_ids='' paths=''
for folder; do
  blob layer.v1.tar < <(tar -C "$folder" --sort=name --owner=0 --group=0 --numeric-owner --mode=go+rX -cf - .)
  wait $!
  layers+=",{$descriptor}" diff_ids+=",\"sha256:$digest\"" paths+=",\"blobs/sha256/$digest\""
done

blob config.v1+json <<JSON
{"os": "linux", "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')",
 "rootfs": {"type": "layers", "diff_ids": [${diff_ids#,}]},
 "config": {"User": "65532:65532", "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Entrypoint": $entrypoint}}
JSON
echo "[{\"Config\": \"blobs/sha256/$digest\", \"RepoTags\": [\"$name\"], \"Layers\": [${paths#,}]}]" >"$layout/manifest.json"

blob manifest.v1+json <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {$descriptor}, "layers": [${layers#,}]}
JSON
cat >"$layout/index.json" <<JSON
{"schemaVersion": 2, "manifests": [{$descriptor,
 "annotations": {"io.containerd.image.name": "$name", "org.opencontainers.image.ref.name": "$name"}}]}
JSON
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
tar -C "$layout" -cf "$archive" oci-layout index.json manifest.json blobs
