apiVersion: v2
name: health-runner
description: Runs stand-ins for the reference pipeline's NCCL and GPU checks.
version: 0.1.0
