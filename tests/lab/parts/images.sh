# shellcheck shell=bash
# Stand-ins for public images, put together from this machine's own programs.

BUSYBOX_ROOT=$LAB_STATE/roots/busybox
BUSYBOX_TAR=$LAB_STATE/busybox.tar

# Where Google's builders keep gcloud and kubectl. It is on PATH only through the image's own
# ENV, so a runner that replaces PATH instead of extending it breaks here as it would there.
SDK_BIN=/builder/google-cloud-sdk/bin

make_busybox_root() {
  local applet root=$BUSYBOX_ROOT
  mkdir -p "$root"/{bin,etc,root,tmp,usr/bin,var/run}
  chmod 1777 "$root/tmp"
  cp /bin/busybox "$root/bin/"
  for applet in $(/bin/busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
  ln -s /bin/busybox "$root/usr/bin/env"
  printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: nobody:x:65534: >"$root/etc/group"
  tar -C "$root" -cf "$BUSYBOX_TAR" .
}

# import_busybox ENGINE NAME
import_busybox() {
  local log=$LAB_STATE/log/$1-import.log
  "$1" import -c 'ENV PATH=/usr/local/bin:/usr/bin:/bin' -c 'CMD ["sh"]' "$BUSYBOX_TAR" "$2" \
    &>"$log" || die_with_log "$1 could not import $2" "$log"
}

# Leaves the image in its registry only, so that using it takes a real pull.
publish() {
  docker --config "$LAB_STATE/login" push --quiet "$1" >/dev/null
  docker rmi "$1" >/dev/null
}

make_base_images() {
  local name
  write_registry_login "$LAB_STATE/login"
  import_busybox docker busybox:latest
  for name in "$OPEN_REGISTRY/busybox:1" gcr.io/lab-project/busybox:1; do
    docker tag busybox "$name"
    publish "$name"
  done
  docker import -c 'ENV PATH=/bin' \
    -c 'ENTRYPOINT ["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"]' \
    "$BUSYBOX_TAR" "$OPEN_REGISTRY/pause:1" >/dev/null
  publish "$OPEN_REGISTRY/pause:1"
}

# add_program ROOT PROGRAM FOLDER: copies it in with the libraries that it needs.
add_program() {
  local root=$1 program=$2 folder=$3 library
  install -D -t "$root$folder" "$program"
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
    install -D "$library" "$root$library"
  done
}

# import_builder ROOT NAME ENTRYPOINT
import_builder() {
  tar -C "$1" -c . | docker import \
    -c "ENV PATH=$SDK_BIN:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
    -c "ENTRYPOINT [\"$3\"]" - "$2" >/dev/null
}

make_builder_images() {
  local root=$LAB_STATE/roots/builder
  cp -a "$BUSYBOX_ROOT" "$root"
  add_program "$root" /bin/bash /bin

  cp -a "$root" "$root-docker"
  add_program "$root-docker" /usr/bin/docker /usr/bin
  import_builder "$root-docker" gcr.io/cloud-builders/docker /usr/bin/docker

  # Each of the rest holds everything that the one before it does.
  install -D -t "$root$SDK_BIN" "$HERE/builders/gcloud"
  import_builder "$root" gcr.io/cloud-builders/gcloud gcloud

  add_program "$root" "$LAB_TOOLS/bin/kubectl" "$SDK_BIN"
  install -t "$root/builder" "$HERE"/builders/{get-credentials,kubectl}.bash
  import_builder "$root" gcr.io/cloud-builders/kubectl /builder/kubectl.bash

  add_program "$root" "$LAB_TOOLS/bin/helm" /usr/local/bin
  install -t "$root/builder" "$HERE/builders/helm.bash"
  import_builder "$root" gcr.io/lab-project/helm /builder/helm.bash

  rm -rf "$root" "$root-docker"
}
