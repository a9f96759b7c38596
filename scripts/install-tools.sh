#!/usr/bin/env bash
# Installs what the tests and linters need, as far as this machine allows, and says what it left out.
# usage: install-tools.sh [python] [conda] [debian]     (default: all three)
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/tools.sh
source "$here/tools.sh"

KUBERNETES=1.34.3
CONDA_PACKAGES=(
  "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "kubernetes-node=$KUBERNETES"
  kubernetes-helm=4.2.0 etcd=3.4.16 coredns=1.8.4
  minio-server=2025.01.20.14.49.07 garage=2.2.0 seaweedfs=4.18 redis-server=8.8.0
  prometheus=2.34.0 argocd-cli=3.4.3
  shellcheck=0.11.0 actionlint=1.7.12
)
DEBIAN_PACKAGES=(busybox-static ca-certificates curl iproute2 python3 python3-doc)
# Other programs may have brought their own build of these, which the packages would replace.
command -v chromium >/dev/null || DEBIAN_PACKAGES+=(chromium)
command -v containerd >/dev/null || DEBIAN_PACKAGES+=(containerd runc)
DEBIAN_PACKAGES+=(containernetworking-plugins iptables)
# For ISA-L, and for the benchmark that sets the clock.
DEBIAN_PACKAGES+=(autoconf automake libfaketime libtool nasm)

# make_venv NAME REQUIREMENTS
make_venv() {
  local venv=$SLUICE_CACHE/$1 requirements=$here/$2
  cmp -s "$requirements" "$venv/requirements.txt" && return
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

install_python() {
  make_venv venv requirements.txt
  make_venv venv-oldest requirements-oldest.txt
}

install_conda() {
  local prefix=$SLUICE_CACHE/tools package client verb=create missing=()
  for package in "${CONDA_PACKAGES[@]}"; do
    compgen -G "$prefix/conda-meta/${package/=/-}-*.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Not installed, for lack of micromamba, mamba or conda: ${missing[*]}" >&2
    return
  fi
  [[ ! -d $prefix/conda-meta ]] || verb=install
  "$client" "$verb" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${CONDA_PACKAGES[@]}"
}

install_debian() {
  local package missing=()
  for package in "${DEBIAN_PACKAGES[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
    echo "Not installed, for lack of root or of apt-get: ${missing[*]}" >&2
    return
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120 install -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

(($#)) || set -- python conda debian
for group; do "install_$group"; done
