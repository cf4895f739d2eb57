"""How formats and machines plug into the engine."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pipeyard.errors import JobFailedError
from pipeyard.pipeline.model import Job, Plan, Repository, Scope, Status, Step

Outputs = Mapping[str, Mapping[str, str]]
"""Job id -> output name -> value."""


class Request(NamedTuple):
    """What a caller asks a format to read."""

    file: Path
    source: Path
    params: Mapping[str, str]
    run_id: str

    @property
    def name(self) -> str:
        """What a pipeline that does not name itself is called."""
        file = self.file.resolve()
        inside = file.relative_to(self.source) if file.is_relative_to(self.source) else file.name
        return f"{self.source.name}/{inside}"


class Facts(NamedTuple):
    """What is known when an item's needs are final."""

    statuses: Mapping[str, Status]
    """Of the item's needs."""
    outputs: Outputs
    upstream_failed: bool
    """Something that the item needs, directly or not, failed."""
    cancelled: bool


class Decision(NamedTuple):
    """Run the item, or end it without running it."""

    end_as: Status | None = None
    reason: str = ""
    queue: str | None = None
    """Replaces a job's queue."""
    children: Sequence[Job | Scope] = ()
    """Added to a scope before it opens."""


class Attempt(Protocol):
    """What `drive` is given. Any method may raise JobFailedError."""

    plan: Plan
    job: Job
    inputs: Outputs
    """The outputs of the jobs that this one needs."""

    def exec(self, step: Step) -> int:
        """Run a step to its end, with its output going to the log, and return its exit code."""

    def say(self, text: str) -> None:
        """Add a line to the log."""

    def add_env(self, variables: Mapping[str, str]) -> None:
        """Give the steps from now on these variables, unless they set them themselves."""

    def read_outbox(self, name: str, limit: int) -> str | None:
        """The first `limit` bytes of a file that a step left in $BUILDER_OUTPUT."""

    def set_output(self, name: str, value: str) -> None: ...

    def keep_artifacts(self, patterns: Sequence[str]) -> list[str]:
        """Keep what the globs match under the workspace, and return those paths.

        A glob that matches nothing fails the job.
        """

    def keep_text(self, name: str, text: str) -> None:
        """Keep an artifact that is not in the workspace, such as a manifest."""

    def push_image(self, name: str) -> str:
        """Push an image from the worker's engine, and return its digest."""

    def checkout(self, repository: Repository, folder: str) -> None:
        """Fetch a repository into a folder under the workspace."""


class Format(Protocol):
    """A kind of pipeline file. Subclasses inherit the default `decide` and `drive`."""

    def read(self, request: Request) -> Plan: ...

    def decide(self, plan: Plan, item: Job | Scope, facts: Facts) -> Decision:
        """Settle an item whose `when` is `ask`. It must be pure: it may be asked twice."""
        if facts.cancelled:
            return Decision(Status.CANCELLED)
        if facts.upstream_failed or Status.SKIPPED in facts.statuses.values():
            return Decision(Status.SKIPPED)
        return Decision()

    def drive(self, attempt: Attempt) -> None:
        """Run one job's steps, and raise JobFailedError if it fails."""
        for step in attempt.job.steps:
            if step.name:
                attempt.say(f"--- {step.name}")
            if code := attempt.exec(step):
                raise JobFailedError(f"{step.name} exited with {code}".strip(), code)


class Shell(Protocol):
    """How commands run on a worker."""

    def open(self) -> None:
        """Get ready for an attempt's steps."""

    def exec(self, step: Step, write: Callable[[bytes], None]) -> int:
        """Run a step, whose `env` is complete, and return its exit code."""

    def close(self) -> None:
        """Remove what the steps left running."""


class Submission(NamedTuple):
    """A job on its way to an executor."""

    token: str
    """Recorded before submitting, so that a submit whose reply was lost can be found."""
    job: Job
    script: str


class Sighting(NamedTuple):
    status: Status
    exit_code: int | None = None
    reason: str = ""


class Executor(Protocol):
    """Where a job runs when it leaves the worker. Each call covers many jobs."""

    def submit(self, submissions: Sequence[Submission]) -> Mapping[str, str]:
        """Return the executor's handle for each token."""

    def poll(self, handles: Sequence[str]) -> Mapping[str, Sighting]: ...

    def cancel(self, handles: Sequence[str]) -> None: ...


def load(reference: str) -> Any:
    """Import a table's `module:name` entry, so that only what a run uses is ever loaded."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)
