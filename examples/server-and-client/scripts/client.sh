#!/usr/bin/env bash
# client HOST:PORT PAGE: succeeds only if this run's own server answers with that page.
set -euo pipefail

# Bash opens the connection itself, so the host needs no HTTP client.
exec 3<>"/dev/tcp/${1%:*}/${1##*:}"
printf 'GET /%s HTTP/1.0\r\n\r\n' "$2" >&3
reply=$(cat <&3)

if ! grep -x "hello from build $BUILD_BUILDID" <<<"$reply"; then
  echo "unexpected reply: $reply" >&2
  exit 1
fi
