ARG BASE=busybox
FROM $BASE
COPY scripts/disk-check.sh /check.sh
