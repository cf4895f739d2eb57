#!/bin/sh
# A check passes by exiting 0, and prints what it measured as NAME=VALUE lines.
set -eu

dd if=/dev/zero of=/tmp/probe bs=1M count=8 conv=fsync 2>/dev/null
free_mb=$(df -Pm /tmp | awk 'NR == 2 { print $4 }')
echo "free-mb=$free_mb"
[ "$free_mb" -ge "$MIN_FREE_MB" ]
