# Builds a health check, runs it on every node of a Kubernetes cluster and waits for the verdicts.
# It needs PROJECT_ID, a login for the registry, and a cluster known as lab-cluster.

substitutions:
  _REGISTRY: us-docker.pkg.dev/${PROJECT_ID}/cluster-checks  # the nodes must be able to pull from it
  _BASE_IMAGE: busybox
  _KUBECTL_IMAGE: gcr.io/cloud-builders/kubectl
  _HELM_IMAGE: gcr.io/${PROJECT_ID}/helm  # the community builder, which each team builds for itself

options:
  dynamicSubstitutions: true  # lets the defaults above use PROJECT_ID

timeout: 900s

steps:
# waitFor: ['-'] starts the three builds together, and each push waits only for its own build.
- id: build-disk-check
  name: gcr.io/cloud-builders/docker
  args: [build, -f, docker/disk-check.Dockerfile, --build-arg, 'BASE=$_BASE_IMAGE',
         -t, '$_REGISTRY/disk-check:$BUILD_ID', .]
  waitFor: ['-']
- id: push-disk-check
  name: gcr.io/cloud-builders/docker
  args: [push, '$_REGISTRY/disk-check:$BUILD_ID']
  waitFor: [build-disk-check]

- id: build-health-runner
  name: gcr.io/cloud-builders/docker
  args: [build, -f, docker/health-runner.Dockerfile, --build-arg, 'BASE=$_KUBECTL_IMAGE',
         -t, '$_REGISTRY/health-runner:$BUILD_ID', .]
  waitFor: ['-']
- id: push-health-runner
  name: gcr.io/cloud-builders/docker
  args: [push, '$_REGISTRY/health-runner:$BUILD_ID']
  waitFor: [build-health-runner]

- id: build-verifier
  name: gcr.io/cloud-builders/docker
  args: [build, -f, docker/verifier.Dockerfile, --build-arg, 'BASE=$_KUBECTL_IMAGE',
         -t, '$_REGISTRY/verifier:$BUILD_ID', .]
  waitFor: ['-']
- id: push-verifier
  name: gcr.io/cloud-builders/docker
  args: [push, '$_REGISTRY/verifier:$BUILD_ID']
  waitFor: [build-verifier]

# A step without waitFor waits for every step above it, so the rest run in order.

# Marks the nodes to check and removes the last verdict, so that a stale one cannot pass.
- id: label-nodes
  name: $_KUBECTL_IMAGE
  args: [label, nodes, --all, checks/disk-check-test=true, checks/disk-check-result-]
  env: &cluster
  - CLOUDSDK_CONTAINER_CLUSTER=lab-cluster
  - CLOUDSDK_COMPUTE_REGION=local  # the builders refuse to run without a region or a zone

# Makes one Job for each marked node. Its pod leaves the verdict on the node, as a label.
- id: run-checks
  name: $_HELM_IMAGE
  args: [upgrade, --install, cluster-checks, chart, --set, 'registry=$_REGISTRY',
         --set, 'health_checks.disk_check.image.tag=$BUILD_ID']
  env: *cluster

# An image that an earlier step built can be a step itself.
- id: verify
  name: $_REGISTRY/verifier:$BUILD_ID
  args: [--check, checks/disk-check-result=pass, --filter, checks/disk-check-test=true]
  env: *cluster

# Recorded, with their digests, in the build's results.
images:
- $_REGISTRY/disk-check:$BUILD_ID
- $_REGISTRY/health-runner:$BUILD_ID
- $_REGISTRY/verifier:$BUILD_ID
