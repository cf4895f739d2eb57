#!/bin/bash
# verify.sh --check LABEL=REGEX... [--filter LABEL=REGEX...]
#
# Waits until every node that matches all the filters matches all the checks. A regex is
# anchored at the start only, and a missing label never matches.
set -euo pipefail

timeout=${VERIFY_TIMEOUT:-60}
checks=()
filters=()
declare -A labels # "NODE LABEL" -> value

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

parse_arguments() {
  local argument option=
  for argument in "$@"; do
    case $option:$argument in
      *:--check | *:--filter) option=$argument ;;
      --check:?*=?*) checks+=("$argument") ;;
      --filter:?*=?*) filters+=("$argument") ;;
      *) fail "expected --check or --filter, then LABEL=REGEX, but got '$argument'" ;;
    esac
  done
  ((${#checks[@]})) || fail "give at least one --check LABEL=REGEX"
}

read_labels() {
  local listing node label value
  # shellcheck disable=SC2016  # the variables are the Go template's
  listing=$(kubectl get nodes -o go-template='{{range $node := .items}}
    {{- range $label, $value := .metadata.labels}}
      {{- println $node.metadata.name $label $value}}
    {{- end}}{{end}}')
  labels=()
  while read -r node label value; do
    [[ -z $node ]] || labels["$node $label"]=$value
  done <<<"$listing"
}

# matches NODE LABEL=REGEX
matches() {
  local key="$1 ${2%%=*}" regex=${2#*=}
  # POSIX regular expressions have no \d.
  regex="^(${regex//\\d/[0-9]})"
  [[ -n ${labels[$key]+set} && ${labels[$key]} =~ $regex ]]
}

chosen_nodes() {
  local node filter
  for node in $(printf '%s\n' "${!labels[@]}" | cut -d' ' -f1 | sort -u); do
    for filter in "${filters[@]}"; do
      matches "$node" "$filter" || continue 2
    done
    echo "$node"
  done
}

# Prints a line for each check that a node does not match.
unmet_checks() {
  local node check label
  for node in "$@"; do
    for check in "${checks[@]}"; do
      label=${check%%=*}
      matches "$node" "$check" || echo "$node: $label is ${labels["$node $label"]-not set}"
    done
  done
}

parse_arguments "$@"
# The builder's own entrypoint fetches the cluster's credentials before it runs kubectl.
/builder/kubectl.bash version --client >/dev/null

read_labels
mapfile -t nodes < <(chosen_nodes)
((${#nodes[@]})) || fail "no node matches: ${filters[*]}"
echo "Checking ${nodes[*]}"

deadline=$((SECONDS + timeout))
shown=
while unmet=$(unmet_checks "${nodes[@]}") && [[ -n $unmet ]]; do
  [[ $unmet == "$shown" ]] || echo "$unmet"
  shown=$unmet
  [[ $unmet$'\n' != *$' is fail\n'* ]] || fail "a node reported a failure"
  ((SECONDS < deadline)) || fail "the checks were still unmet after $timeout s"
  sleep 1
  read_labels
done
echo "PASSED: ${#checks[@]} check(s) on ${#nodes[@]} node(s)"
