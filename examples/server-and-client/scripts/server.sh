# shellcheck shell=bash
# A web server in a detached container. Docker owns it, so it outlives the job that starts it.

# Every job of a run has the same build id, so a later job finds the container again. The
# workspace's checksum keeps apart pipelines that share an engine and have reached the same id.
SERVER=server-$BUILD_BUILDID-$(cksum <<<"$BUILD_SOURCESDIRECTORY" | cut -d' ' -f1)

# start_server PAGE [DOCKER_OPTION...]: returns once that page, and no other, is served on 8080.
start_server() {
  local page=$1 site=$BUILD_BINARIESDIRECTORY/site
  shift
  rm -rf "$site"
  mkdir -p "$site"
  echo "hello from build $BUILD_BUILDID" >"$site/$page"
  docker run --detach --name "$SERVER" --volume "$site:/site:ro,z" "$@" \
    busybox httpd -f -vv -p 0.0.0.0:8080 -h /site
  docker exec "$SERVER" timeout 30 sh -c 'until netstat -ltn | grep -q :8080; do sleep 0.1; done'
}

stop_server() {
  # A run that failed early has no log to print, and that must not prevent the removal.
  docker logs "$SERVER" || true
  docker rm --force "$SERVER"
}
