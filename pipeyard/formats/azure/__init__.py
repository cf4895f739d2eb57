"""Azure Pipelines' azure-pipelines.yml. docs/azure.md is its manual.

Each method imports its own half: a worker never reads a file, and `check` never runs one.
"""

from pipeyard.pipeline.model import Job, Plan, Scope
from pipeyard.pipeline.protocols import Attempt, Decision, Facts, Format, Request


class AzureFormat(Format):
    def read(self, request: Request) -> Plan:
        from pipeyard.formats.azure import planning

        return planning.make_plan(request)

    def expand(self, request: Request) -> str:
        from pipeyard.formats.azure import planning, templates

        return templates.dump(planning.expand(request).root)

    def decide(self, plan: Plan, item: Job | Scope, facts: Facts) -> Decision:
        from pipeyard.formats.azure import deciding

        return deciding.decide(plan, item, facts)

    def drive(self, attempt: Attempt) -> None:
        from pipeyard.formats.azure import driving

        driving.drive(attempt)
