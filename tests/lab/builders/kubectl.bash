#!/bin/bash
# Like the public kubectl builder, this fetches credentials on every run.

/builder/get-credentials.bash "${CLOUDSDK_CORE_PROJECT:-}" || exit
echo "Running: kubectl $*" >&2
exec kubectl "$@"
