ARG BASE=gcr.io/cloud-builders/kubectl
FROM $BASE
COPY scripts/report.sh /report.sh
ENTRYPOINT ["bash", "/report.sh"]
