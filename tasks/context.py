"""What a job's task knows of the worker that it runs on."""

from collections.abc import Mapping
from typing import NamedTuple

from pipeyard.record.record import file_name
from pipeyard.runs.engine import Engine
from pipeyard.settings import Settings
from pipeyard.store.replies import Worker

ENGINE_MARK = "engine"
"""In a run's marker file: the run used the container engine. Other lines name its images."""


class WorkerFolder:
    """A worker's own part of the state folder."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self.path = settings.state / "workers" / file_name(name)
        self.lock = self.path / "lock"
        self.attempts = self.path / "attempts"
        self.runs = self.path / "runs"
        """A file for each run that may have left something here, until that is released."""


class WorkerContext(NamedTuple):
    engine: Engine
    worker: Worker
    folder: WorkerFolder
    environment: Mapping[str, str]
    """What steps on the host inherit."""

    @property
    def settings(self) -> Settings:
        return self.engine.settings


def run_marks(worker: str, run: str) -> dict[str, str]:
    """Variables that every step of a run has, and by which its stray processes are found."""
    return {"PIPEYARD_RUN_ID": run, "PIPEYARD_WORKER": worker}
