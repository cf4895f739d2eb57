FROM gcr.io/cloud-builders/kubectl
# As in the reference project, the script is read from the step's working directory, so the step
# works only if the runner starts it in /workspace whatever the image's own WORKDIR is.
WORKDIR /tmp
ENTRYPOINT ["bash", "./scripts/verify.sh"]
