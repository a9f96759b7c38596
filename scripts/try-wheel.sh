#!/usr/bin/env bash
# A Scrapy user's first minute, with nothing on PATH but a fresh virtual environment: from the wheel to delivered items.
# usage: try-wheel.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
shop=$(dirname "$(realpath "$0")")/../examples/shop
work=$(mktemp -d)
exec {announced}< <(exec python3 "$shop/server.py" --port 0)
server=$!
trap 'kill "$server"; rm -rf "$work"' EXIT
read -r -u "$announced" site

python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$wheel" -r "$shop/requirements.txt"
as_user() { env -i HOME="$work" PATH="$work/venv/bin" "$@"; }

cd "$work"
as_user scrapy startproject my_shop >/dev/null
cd my_shop
cat >my_shop/spiders/kitchen.py <<PYTHON
import scrapy

class Kitchen(scrapy.Spider):
    name = "kitchen"
    start_urls = ["$site/category/kitchen/1"]

    def parse(self, response):
        for name in response.css("a.product::text").getall():
            yield {"name": name}
PYTHON
as_user sluice init
as_user sluice run

delivered=$(cat sluice-data/delivered/kitchen/*/*/*.jl | sort -u | grep -c '^{"name": ')
if ((delivered != 20)); then
  echo "$delivered of the page's 20 products were delivered" >&2
  exit 1
fi
