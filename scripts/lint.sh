#!/usr/bin/env bash
# Runs every linter, and ends by saying which of them failed.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit
source scripts/tools.sh

mapfile -t shell < <(git grep --untracked -lE '^#!/(usr/bin/env bash|bin/sh)' -- ':!*.rs' ':!*.md' ':!*.yaml')

step cargo fmt --all --check
step cargo clippy --locked --workspace --all-targets -- -D warnings
step ruff check .
step mypy --strict --exclude /tests/ python
# The peers that the benchmarks import are not among the tools.
step env MYPYPATH=python mypy --strict --ignore-missing-imports bench scripts
step shellcheck --external-sources --check-sourced "${shell[@]}"
step helm lint --strict --quiet charts/sluice
step actionlint
finish
