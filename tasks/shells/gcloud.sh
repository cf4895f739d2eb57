#!/bin/sh
# Stands first on the PATH of a step that uses a cluster. It answers `container clusters
# get-credentials` with the context that Pipeyard's settings map the cluster to, and passes every
# other call on to the real gcloud.
here=${0%/*}

case " $* " in
*" container clusters get-credentials "*)
    for word in "$@"; do
        [ -f "$here/../clusters/$word" ] || continue
        [ ! -L "$HOME/.kube" ] || rm "$HOME/.kube"
        mkdir -p "$HOME/.kube"
        for config in "$HOME/.kube/config" "${KUBECONFIG%%:*}"; do
            [ -n "$config" ] || continue
            cp "$here/../clusters/$word" "$config.$$" && mv "$config.$$" "$config" || exit
        done
        echo "kubeconfig entry generated for $word." >&2
        exit 0
    done
    echo "pipeyard: this step may use only these clusters:" $(ls "$here/../clusters") >&2
    echo "pipeyard: name another with CLOUDSDK_CONTAINER_CLUSTER in its env" >&2
    exit 1
    ;;
esac

IFS=:
for folder in $PATH; do
    [ "$folder" != "$here" ] && [ -x "$folder/gcloud" ] && exec "$folder/gcloud" "$@"
done
echo "gcloud: not found" >&2
exit 127
