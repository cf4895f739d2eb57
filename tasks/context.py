"""What a job's task knows of the worker that it runs on."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pipeyard.record.record import file_name
from pipeyard.runs.engine import Engine
from pipeyard.settings import Settings
from pipeyard.store.replies import Worker
from pipeyard.tasks.gpus import Gpus


class WorkerFolder:
    """A worker's own part of the state folder."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self.path = settings.state / "workers" / file_name(name)
        self.lock = self.path / "lock"
        self.attempts = self.path / "attempts"
        self.runs = self.path / "runs"


class RunMarker:
    """Says that a run may have left something on this worker, until that is cleared up."""

    ENGINE = "engine"

    def __init__(self, folder: WorkerFolder, run: str) -> None:
        self.path = f"{folder.runs}/{run}"

    def make(self) -> None:
        os.close(os.open(self.path, os.O_CREAT, 0o600))

    def add(self, note: str) -> None:
        """ENGINE, or an image that may have written files as another user."""
        with open(self.path, "a") as marker:
            marker.write(f"{note}\n")

    def notes(self) -> set[str]:
        return set(Path(self.path).read_text().split())

    def images(self) -> list[str]:
        return sorted(self.notes() - {self.ENGINE})


class WorkerContext(NamedTuple):
    engine: Engine
    worker: Worker
    folder: WorkerFolder
    environment: Mapping[str, str]
    """What steps on the host inherit."""
    gpus: Gpus

    @property
    def settings(self) -> Settings:
        return self.engine.settings


def run_marks(worker: str, run: str) -> dict[str, str]:
    """Variables that every step of a run has, and by which its stray processes are found."""
    return {"PIPEYARD_RUN_ID": run, "PIPEYARD_WORKER": worker}
