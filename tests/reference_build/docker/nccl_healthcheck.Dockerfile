FROM busybox
COPY scripts/nccl-healthcheck.sh /check.sh
