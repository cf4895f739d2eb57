#!/bin/bash
# get-credentials.bash [PROJECT]
# Asks the first gcloud on PATH for a kubeconfig, with the calls that the public builders make.

setting() { gcloud config get-value "$1" 2>/dev/null; }

cluster=${CLOUDSDK_CONTAINER_CLUSTER:-$(setting container/cluster)}
region=${CLOUDSDK_COMPUTE_REGION:-$(setting compute/region)}
zone=${CLOUDSDK_COMPUTE_ZONE:-$(setting compute/zone)}
project=${1:-$(setting core/project)}

if [[ -z $cluster || -z $region$zone ]]; then
  echo "No cluster is set: give the step CLOUDSDK_CONTAINER_CLUSTER, and" \
    "CLOUDSDK_COMPUTE_REGION or CLOUDSDK_COMPUTE_ZONE." >&2
  exit 1
fi

location=--zone=$zone
[[ -z $region ]] || location=--region=$region
set -- gcloud container clusters get-credentials --project="$project" "$location" "$cluster"
echo "Running: $*" >&2
exec "$@"
