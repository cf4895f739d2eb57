"""The keys of Pipeyard's own format. The reader and the JSON Schema both come from here."""

import re
from typing import Annotated, ClassVar, Literal

from pipeyard.formats.sections import Scalar, Section
from pipeyard.formats.yamlfile import Text
from pipeyard.pipeline.durations import parse_duration
from pipeyard.pipeline.model import NAME, NAME_RULE, VARIABLE, VARIABLE_RULE, Policy

MAX_RETRIES = 100


def matching(pattern: re.Pattern[str], expected: str) -> Scalar:
    def parse(text: Text) -> Text:
        if not pattern.fullmatch(text):
            raise ValueError(text)
        return text

    return Scalar(parse, expected)


def between(low: int, high: int) -> Scalar:
    def parse(text: Text) -> int:
        if not low <= int(text) <= high:
            raise ValueError(text)
        return int(text)

    return Scalar(parse, f"a whole number from {low} to {high}")


Duration = Annotated[float, Scalar(parse_duration, "a length of time such as 90s, 30m or 1h30m")]
Name = Annotated[Text, matching(NAME, NAME_RULE)]
Variable = Annotated[Text, matching(VARIABLE, VARIABLE_RULE)]
LockName = Annotated[Text, matching(re.compile(r"[^\x00-\x1f]{1,200}"), "one short line of text")]

Run = Annotated[Text, "A script. `sh -e` runs it, unless it starts with a #! line."]
Env = Annotated[dict[Text, Text], "Environment variables. Values are used as written."]
Image = Annotated[Text | None, "A container image to run in, with the workspace at /workspace."]
Dir = Annotated[Text | None, "The folder to run in, relative to the workspace."]
Secrets = Annotated[list[Variable], "Secrets to hand over, each as the variable of its name."]


class LockSection(Section, kw_only=True):
    name: LockName
    capacity: Annotated[int, between(1, 1_000_000), "How many may hold it at once."] = 1


class Concurrency(Section, kw_only=True):
    key: Annotated[LockName | None, "Runs with one key are duplicates. Default: the name."] = None
    policy: Annotated[Policy, "What happens when a duplicate arrives."] = "queue"


class OutputValues(Section, kw_only=True):
    from_: Annotated[Text, "JOB.OUTPUT: an output whose words are the values."]


class StepSection(Section, kw_only=True):
    run: Run
    name: Annotated[Text | None, "A heading for the step in the log."] = None
    env: Env = {}
    image: Image = None
    dir: Dir = None
    secrets: Secrets = []
    timeout: Annotated[Duration | None, "How long the step may run."] = None


class JobSection(Section, kw_only=True):
    run: Run | None = None
    steps: Annotated[list[Text | StepSection], "Scripts to run in order, in place of `run`."] = []
    needs: Annotated[list[Text], "Jobs that must end first."] = []
    when: Annotated[
        Literal["success", "failure", "always"], "Which results of its needs let the job run."
    ] = "success"
    queue: Annotated[Name | None, "The resource that the job runs on."] = None
    demands: Annotated[
        dict[Text, Text], "Capabilities that the worker must have. An empty value matches any."
    ] = {}
    workspace: Annotated[Name | None, "On a fleet, jobs that name one workspace share it."] = None
    locks: Annotated[list[LockName | LockSection], "Locks to hold while the job runs."] = []
    env: Env = {}
    image: Image = None
    dir: Dir = None
    secrets: Secrets = []
    timeout: Annotated[Duration | None, "How long an attempt may run."] = None
    retries: Annotated[int, between(0, MAX_RETRIES), "Further attempts after a failure."] = 0
    allow_failure: Annotated[bool, "A failure of this job does not fail the run."] = False
    matrix: Annotated[
        dict[Text, list[Text] | OutputValues], "Variables to run every combination of."
    ] = {}
    fail_fast: Annotated[bool, "One failed leg of the matrix stops the others."] = False
    artifacts: Annotated[list[Text], "Globs of files to keep, and to hand to later jobs."] = []


class PipelineSection(Section, kw_only=True):
    ignored_prefix: ClassVar[str | None] = "x-"

    jobs: Annotated[dict[Text, JobSection], "The jobs, by name."]
    name: Annotated[Text | None, "What runs are listed as. Default: the file's path."] = None
    params: Annotated[
        dict[Text, Text | None], "Variables that -p can set. One with no default must be set."
    ] = {}
    env: Env = {}
    image: Image = None
    timeout: Annotated[Duration | None, "How long the whole run may take."] = None
    fail_fast: Annotated[bool, "The first failure stops the jobs that are running."] = False
    concurrency: Annotated[Concurrency | None, "The duplicate guard."] = None
    locks: Annotated[list[LockName | LockSection], "Locks to hold for the whole run."] = []
