#!/bin/bash
# Copies the NAME=VALUE lines that a check left in /results to labels on its node.
set -euo pipefail

mapfile -t values </results/values
result=$(</results/result)

# Label a node lab/faulty=true to see what a failing check does to the pipeline.
if [[ $(kubectl get node "$NODE" -o 'jsonpath={.metadata.labels.lab/faulty}') == true ]]; then
  result=fail
fi

echo "$LABEL_STEM on $NODE: $result"
values+=("result=$result")
# One request, so that nobody sees the verdict without its measurements.
kubectl label node "$NODE" --overwrite "${values[@]/#/$LABEL_STEM-}"
