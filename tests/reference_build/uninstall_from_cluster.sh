#!/bin/bash
# Clears away an earlier run. Finding nothing to remove is not an error.

if (($# != 3)); then
  echo "usage: uninstall_from_cluster.sh RELEASE CRONJOB_GLOB JOB_GLOB" >&2
  exit 1
fi

# delete_matching KIND GLOB
delete_matching() {
  local name
  for name in $(kubectl get "$1" -o 'jsonpath={.items[*].metadata.name}'); do
    # shellcheck disable=SC2053  # unquoted, so that it is matched as a glob
    [[ $name != $2 ]] || kubectl delete "$1" "$name" --ignore-not-found
  done
}

# The step replaces the builder's entrypoint, which is what fetches the cluster's credentials.
/builder/helm.bash uninstall "$1" --ignore-not-found
delete_matching cronjob "$2"
delete_matching job "$3"
exit 0
