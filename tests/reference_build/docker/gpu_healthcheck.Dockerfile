FROM busybox
COPY scripts/gpu-healthcheck.sh /check.sh
