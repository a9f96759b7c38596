# shellcheck shell=bash
# Boxes: sets of private namespaces that stand in for machines.

# A process's start time tells it from a later one that got the same PID.
start_time() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

# Prints the PID of a box's first process; fails unless the box is running.
box_pid() {
  local pid started
  { read -r pid started <"$RUN/$1/pid"; } 2>/dev/null || return 1
  [[ $(start_time "$pid") == "$started" ]] && echo "$pid"
}

box_gone() { ! box_pid "$1"; }

# box_start NAME [WRAPPER...]: the box dies with the `unshare` that made it.
box_start() {
  local name=$1 user=()
  shift
  ((EUID == 0)) || user=(--user --map-root-user)
  mkdir -p "$RUN/$name"
  rm -f "$RUN/$name/pid" "$RUN/$name/ready"
  env -i PATH="$PATH" CLUSTER_DIR="$DIR" SLUICE_CACHE="$SLUICE_CACHE" \
    setsid -f unshare "${user[@]}" --net --mount --pid --ipc --uts --kill-child \
    "$@" bash "$SELF" _box-init "$name" </dev/null >>"$LOGS/$name.log" 2>&1
  await 10 "$name to start" test -e "$RUN/$name/ready"
}

box_init() {
  local name=$1 pid
  (($$ == 1)) || die "not the first process of a new box"
  cd /
  # Until /proc is mounted again it shows this process under its outer PID.
  read -r pid _ </proc/self/stat
  echo "$pid $(start_time "$pid")" >"$RUN/$name/pid"
  mount -t proc proc /proc
  hostname "$name"
  ip link set lo up
  mount --bind "$RUN/resolv.conf" /etc/resolv.conf
  [[ $name == hub ]] || node_mounts "$RUN/$name"
  touch "$RUN/$name/ready"
  # As PID 1, the waiting shell also reaps the box's orphans.
  while :; do sleep 86400 || :; done
}

box_kill() {
  local pid
  pid=$(box_pid "$1") || return 0
  kill -KILL "$pid"
  await 60 "$1 to stop" box_gone "$1"
}

# Sets ENTER to the command prefix that joins a box's namespaces.
box_entry() {
  local pid
  pid=$(box_pid "$1") || die "$1 is not running"
  ENTER=(nsenter --target "$pid")
  [[ /proc/$pid/ns/user -ef /proc/self/ns/user ]] || ENTER+=(--user --preserve-credentials)
}

on_net() { box_entry "$1"; "${ENTER[@]}" --net "${@:2}"; }

in_box() {
  local name=$1 join=()
  shift
  box_entry "$name"
  [[ $name == hub ]] || join=(bash "$SELF" _join-cgroup "$name")
  [[ $name == hub ]] || ENTER+=(--cgroup)
  env -i PATH="$PATH" HOME="$RUN/$name" CLUSTER_DIR="$DIR" SLUICE_CACHE="$SLUICE_CACHE" \
    "${join[@]}" "${ENTER[@]}" --net --mount --pid --ipc --uts "$@"
}

# daemon BOX LOGNAME CMD...
daemon() { in_box "$1" setsid -f "${@:3}" </dev/null >>"$LOGS/$2.log" 2>&1; }

kube() { on_net hub kubectl --kubeconfig "$RUN/admin.conf" --cache-dir "$RUN/cache" "$@"; }
