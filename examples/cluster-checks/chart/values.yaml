# Holds the health-runner image and one image for each check, all with the same tag.
registry: ""

# The check disk_check runs the image disk-check on each node labelled
# checks/disk-check-test=true, and answers in the label checks/disk-check-result.
label_prefix: checks

health_checks:
  disk_check:
    run_check: true
    image: {tag: ""}
    env: {MIN_FREE_MB: 100}
