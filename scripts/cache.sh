# shellcheck shell=bash
# Sourced by the other scripts: says where the tools are, and puts them on PATH.

export SLUICE_CACHE=${SLUICE_CACHE:-$HOME/.cache/sluice}
export PATH=$SLUICE_CACHE/venv/bin:$SLUICE_CACHE/tools/bin:$PATH
