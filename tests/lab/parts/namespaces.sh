# shellcheck shell=bash
# The lab's private namespaces and cgroups. Ending its PID 1 ends every daemon, container and
# mount, so nothing inside needs a shutdown of its own.

# Daemons see none of the caller's proxies, credentials or other builds of the same programs.
CLEAN_ENVIRONMENT=(
  env -i "PATH=/usr/sbin:/usr/bin:/sbin:/bin:$LAB_TOOLS/bin" "HOME=$LAB_STATE/home"
  "LAB_STATE=$LAB_STATE" "LAB_CACHE=$LAB_CACHE"
)

is_running() {
  # The marker on its command line tells our process from a later one with the same id.
  [[ -s $LAB_STATE/init.pid ]] &&
    grep -qaF "$LAB_STATE/init-marker" "/proc/$(<"$LAB_STATE/init.pid")/cmdline" 2>/dev/null
}

is_inside() {
  grep -qaF "$LAB_STATE/init-marker" /proc/1/cmdline 2>/dev/null
}

require_cgroup_v1() {
  [[ -d /sys/fs/cgroup/memory ]] ||
    die "needs cgroup v1, and this machine has only v2;" \
      "boot it with systemd.unified_cgroup_hierarchy=0"
}

# Each group is a child of the caller's own, so the caller's limits still apply.
make_cgroups() {
  local name controller path parent
  name=lab-$(cksum <<<"$LAB_STATE" | cut -d' ' -f1)
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    parent=/sys/fs/cgroup/${controller:-unified}${path%/}
    [[ -d $parent ]] || continue
    mkdir -p "$parent/$name"
    echo "$parent/$name" >>"$LAB_STATE/cgroups"
    if [[ $controller == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
    fi
  done </proc/self/cgroup
}

join_cgroups() {
  local group
  while read -r group; do
    echo "$BASHPID" >"$group/cgroup.procs"
  done <"$LAB_STATE/cgroups"
}

remove_cgroups() {
  [[ -e $LAB_STATE/cgroups ]] || return 0
  local group deadline=$((SECONDS + 30))
  while read -r group; do
    # A group stays busy for a moment after its last process has gone.
    while [[ -d $group ]] && ! find "$group" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || die "could not remove the cgroup $group"
      sleep 0.1
    done
  done <"$LAB_STATE/cgroups"
}

start_namespaces() {
  make_cgroups
  (
    join_cgroups
    cd /
    exec setsid unshare --net --mount --pid --uts --ipc --cgroup --fork --mount-proc \
      --kill-child "${CLEAN_ENVIRONMENT[@]}" "$SELF" _init
  ) </dev/null &>"$LAB_STATE/log/init.log" &
  local outer=$!
  until is_running; do
    kill -0 "$outer" 2>/dev/null ||
      die_with_log "could not make the namespaces" "$LAB_STATE/log/init.log"
    pgrep -P "$outer" >"$LAB_STATE/init.pid" || true
    sleep 0.05
  done
}

stop_namespaces() {
  if is_running; then
    kill -KILL "$(<"$LAB_STATE/init.pid")"
  fi
  remove_cgroups
}

# Replaces the calling process.
enter_namespaces() {
  join_cgroups
  exec nsenter --target "$(<"$LAB_STATE/init.pid")" --net --mount --pid --uts --ipc --cgroup \
    --wdns="$PWD" -- "$@"
}

# A bridge holds the address, since not every kernel has the dummy device. With no default
# route, nothing inside can reach another machine.
set_up_network() {
  echo lab >/proc/sys/kernel/hostname
  ip link set lo up
  ip link add lab0 type bridge
  ip address add "$LAB_IP/24" dev lab0
  ip link set lab0 up

  echo "nameserver $LAB_IP" >"$LAB_STATE/resolv.conf"
  printf '%s\n' "127.0.0.1 localhost" "127.0.0.1 ${PASSWORD_REGISTRIES[*]}" "$LAB_IP lab" \
    >"$LAB_STATE/hosts"
  mount --bind "$LAB_STATE/resolv.conf" /etc/resolv.conf
  mount --bind "$LAB_STATE/hosts" /etc/hosts
}

hide_host_folders() {
  local folder
  for folder in /run /var/log /dev/shm /etc/docker; do
    mkdir -p "$folder"
    mount -t tmpfs tmpfs "$folder"
  done
  # Images go here, and overlayfs needs a real file system under them.
  mkdir "$LAB_STATE/var-lib"
  mount --bind "$LAB_STATE/var-lib" /var/lib
}

mount_cgroups() {
  local controller folder options
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    [[ -n $controller ]] || continue
    folder=/sys/fs/cgroup/${controller#name=}
    options=$controller
    [[ $controller != name=* ]] || options=none,$controller
    mkdir "$folder"
    mount -t cgroup -o "$options" cgroup "$folder"
  done </proc/self/cgroup
}

# The kubelet rewrites these machine-wide settings unless they already read as it wants.
shield_sysctls() {
  local setting name
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    name=${setting%=*}
    echo "${setting#*=}" >"/run/sysctl.${name##*/}"
    mount --bind "/run/sysctl.${name##*/}" "/proc/sys/$name"
  done
}

become_init() {
  (($$ == 1)) || die "_init is only for the first process of the lab's namespaces"
  set_up_network
  hide_host_folders
  mount_cgroups
  shield_sysctls
  mount --make-rshared /
  exec tini -- sh -c 'sleep infinity' "$LAB_STATE/init-marker"
}
