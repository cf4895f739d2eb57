apiVersion: v2
name: cluster-checks
description: Runs health checks on nodes and records the verdicts as node labels.
version: 0.1.0
