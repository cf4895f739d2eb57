# The pipeline sets only the tags, so the registry and the project are fixed here.
registry: us-docker.pkg.dev/lab-project/health-check
label_prefix: aiinfra

health_checks:
  nccl_healthcheck:
    run_check: false
    image: {tag: ""}
    env: {}
  gpu_healthcheck:
    run_check: false
    image: {tag: ""}
    env: {}
