# shellcheck shell=bash
# Sourced by the other scripts: puts the installed tools on PATH, and reports what was skipped or failed.

export SLUICE_CACHE=${SLUICE_CACHE:-$HOME/.cache/sluice}
export PATH=$SLUICE_CACHE/venv/bin:$SLUICE_CACHE/tools/bin:$PATH

# skip NEED: the scripts' form of the testbed's rule for a test that this machine cannot run.
skip() {
  echo "skipped for lack of $1" >&2
  [[ -z ${SLUICE_SKIPPED:-} ]] || echo "$1" >>"$SLUICE_SKIPPED"
  [[ ${CI:-} != true ]]
}

failed_steps=()

# step COMMAND...: runs it and goes on, so that one run shows every failure. `finish` then lists them.
step() {
  local start=$SECONDS
  printf '\n== %.100s\n' "$*"
  "$@" || failed_steps+=("$*")
  printf '== %s s\n' $((SECONDS - start))
}

finish() {
  ((${#failed_steps[@]})) || return 0
  printf 'Failed: %.100s\n' "${failed_steps[@]}" >&2
  return 1
}
