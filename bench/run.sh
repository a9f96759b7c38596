#!/usr/bin/env bash
# run.sh SLUICE [SUITE...]: installs the peers and runs the issuer's benchmarks. Run it on an idle machine.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cache=${SLUICE_CACHE:-$HOME/.cache/sluice}
venv=$cache/bench/venv

[[ -x $venv/bin/python ]] || python3 -m venv "$venv"
"$venv/bin/pip" install -q -r "$here/requirements.txt"
PATH=$cache/tools/bin:$PATH PYTHONPATH=$here exec "$venv/bin/python" -m issuer --data "$cache/bench" "$@"
