"""Google Cloud Build's cloudbuild.yaml. docs/cloudbuild.md is its manual."""

from pipeyard.pipeline.model import Plan
from pipeyard.pipeline.protocols import Attempt, Format, Request


class CloudBuildFormat(Format):
    def read(self, request: Request) -> Plan:
        # A worker only drives, so it has no use for the YAML reader.
        from pipeyard.formats.cloudbuild import planning

        return planning.plan_build(request)

    def drive(self, attempt: Attempt) -> None:
        from pipeyard.formats.cloudbuild import driving

        if not attempt.job.steps:
            driving.run_action(attempt)
            return
        try:
            super().drive(attempt)
        finally:
            driving.keep_step_output(attempt)
