#!/bin/bash
# Like the community helm builder, this fetches credentials only if there is no kube context.

if [[ -z $(kubectl config current-context 2>/dev/null) ]]; then
  /builder/get-credentials.bash "${GCLOUD_PROJECT:-}" || exit
fi
echo "Running: helm $*" >&2
exec helm "$@"
