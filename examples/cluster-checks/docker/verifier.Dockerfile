ARG BASE=gcr.io/cloud-builders/kubectl
FROM $BASE
COPY scripts/verify.sh /verify.sh
ENTRYPOINT ["bash", "/verify.sh"]
