#!/usr/bin/env bash
# Writes localhost/crawler:test, which stands for a user's image and has nothing of Sluice's in it:
# this machine's Python, Scrapy, busybox, and the files in e2e/crawler.
# usage: crawler-image.sh ARCHIVE
set -euo pipefail
root=$(dirname "$(realpath "$0")")/..
# shellcheck source=scripts/tools.sh
source "$root/scripts/tools.sh"

build_base() {
  local rootfs=$1 python version applet library
  python=$(realpath /usr/bin/python3)
  version=${python##*/}
  install -d -m 1777 "$rootfs/tmp"
  install -D /bin/busybox "$rootfs/bin/busybox"
  for applet in $(/bin/busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$rootfs/bin/$applet"
  done
  install -D "$python" "$rootfs$python"
  ln -s "$version" "$rootfs/usr/bin/python3"
  tar -C / --exclude 'config-*' --exclude test -cf - "usr/lib/$version" | tar -C "$rootfs" -xf -

  local site=$rootfs/usr/local/lib/$version/dist-packages
  pip --python "$python" install --quiet --disable-pip-version-check --root-user-action ignore --target "$site" \
    --constraint "$root/scripts/requirements.txt" scrapy scrapy-redis
  mv "$site/bin" "$rootfs/usr/local/bin"

  # The interpreter's and the extension modules' libraries, less those that wheels bring along.
  { find "$rootfs" -type f \( -name '*.so' -o -name "$version" \) -exec ldd {} + 2>/dev/null || :; } |
    grep -oE '[[:space:]]/(usr/)?lib[^ ]*' | sort -u |
    while read -r library; do install -D "$library" "$rootfs$library"; done
}

base=$SLUICE_CACHE/crawler-$(cat "$0" "$root/scripts/requirements.txt" /usr/bin/python3 | sha256sum | cut -c1-12)
if [[ ! -d $base ]]; then
  rm -rf "$base.new"
  build_base "$base.new"
  mv "$base.new" "$base"
fi
"$root/scripts/pack-image.sh" localhost/crawler:test "$1" '["/usr/bin/python3"]' "$base" "$root/e2e/crawler"
