# shellcheck shell=bash
# What the MAD pipeline of openucx/ucx calls, with HTTP in place of InfiniBand. HCA is the address
# of the server's ib0, and LID and GUID each name the only page that the server has at the time.
# Two files here are links into examples/, so copy this tree with links followed.

# The pipeline's steps set no options, and rely on these.
set -exE -o pipefail

cd "${BUILD_SOURCESDIRECTORY:?}"
source buildlib/tools/server.sh

note() {
  echo "$BUILD_BUILDID $SYSTEM_PHASENAME $(readlink /proc/self/ns/net) $*" >>"$SHARED/journal"
}
note begin
trap 'note end' EXIT

set_vars() {
  local name
  HCA=$(ip -4 -brief address show ib0 | grep -oE '[0-9]+(\.[0-9]+){3}')
  LID=$RANDOM
  GUID=$(</proc/sys/kernel/random/uuid)
  declare -p LID GUID >adapter
  # The trace of an echo would count as a logging command too, with a quote added to its value.
  set +x
  for name in LID GUID HCA; do
    echo "##vso[task.setvariable variable=$name;isOutput=true]${!name}"
  done
}

build_ucx() {
  install -D src/client.sh install/bin/ucx_perftest
}

build_ucx_in_docker() {
  docker run --rm --network none --user "$(id -u)" --volume "$PWD:$PWD" --workdir "$PWD" busybox \
    sh -c 'mkdir -p install/bin && cp src/client.sh install/bin/ucx_perftest'
}

# docker_run_srv LID|GUID
docker_run_srv() {
  test -x install/bin/ucx_perftest
  source ./adapter
  start_server "${1,,}:${!1}" --network "$HOST_NETWORK"
}

docker_stop_srv() {
  stop_server
}

# run_mad_test lid:LID|guid:GUID
run_mad_test() {
  touch "$SHARED/testing"
  # A test keeps the run here while it looks around, breaks something or cancels.
  set +x
  while [[ -e $SHARED/pause ]]; do sleep 0.05; done
  set -x
  install/bin/ucx_perftest "$HCA:8080" "$1"
}
