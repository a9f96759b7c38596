#!/usr/bin/env bash
# Serves the example shop on loopback, and runs its pipeline into sluice-data/: a good night, then a broken one.
# usage: demo.sh SLUICE_BINARY
set -euo pipefail
sluice=$(realpath "$1")
cd "$(dirname "$(realpath "$0")")/.."
source scripts/tools.sh
data=$PWD/sluice-data venv=$SLUICE_CACHE/demo-venv
cd examples/shop

if ! cmp -s requirements.txt "$venv/requirements.txt"; then
  echo "Installing Scrapy in $venv"
  if ! python3 -m venv --clear "$venv"; then
    echo "The demo needs Python 3.10 or later with its venv module (on Debian and Ubuntu: python3-venv)." >&2
    exit 1
  fi
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement requirements.txt
  cp requirements.txt "$venv/"
fi
# Scrapy would ask a proxy for the shop, and the proxy cannot see this machine's loopback.
export PATH=$venv/bin:$PATH no_proxy=127.0.0.1

# night [FLAG OF THE SHOP...]
night() (
  exec {announced}< <(exec python server.py --port 0 "$@")
  server=$!
  trap 'kill "$server" 2>/dev/null || true' EXIT
  read -r -u "$announced" site
  "$sluice" run shop.yaml --storage "$data" --param "site=$site"
)
delivered() { find "$data/delivered" -type f -exec cksum {} + | sort; }

printf '== A good night\n\n'
night
before=$(delivered)

printf '\n== A broken night: the shop has a new layout, and the spider finds no prices\n\n'
if night --redesigned || [[ $(delivered) != "$before" ]]; then
  echo "The broken night was not held back." >&2
  exit 1
fi

printf '\n== That run failed, as it should, and delivered nothing: sluice history shop crawl\n\n'
history=$("$sluice" history shop crawl --last 2 --storage "$data")
echo "$history"
[[ $history == *check_failed* ]]
printf '\nSee the items:   zcat sluice-data/delivered/*.jl.gz | head\n'
printf 'See the run:     %s ui --storage sluice-data\n' "$sluice"
printf 'Start afresh:    rm -r sluice-data\n'
