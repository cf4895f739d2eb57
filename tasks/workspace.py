"""The folder that a job works in, with its HOME and volumes."""

import contextlib
import fcntl
import shutil
from collections.abc import Iterator
from pathlib import Path

from pipeyard import files
from pipeyard.pipeline.model import Job, Plan
from pipeyard.record.record import file_name
from pipeyard.settings import Settings
from pipeyard.tasks.context import WorkerContext


def run_folder(settings: Settings, worker: str, run: str) -> Path:
    """Holds all of a run's workspaces on one worker."""
    return settings.state / "workspaces" / run / file_name(worker)


class Workspace:
    def __init__(
        self, context: WorkerContext, run: str, plan: Plan, job: Job, attempt: int
    ) -> None:
        self._context, self._run, self._plan = context, run, plan
        self.in_place = plan.source.in_place and context.worker.run is not None
        self.key = file_name(job.workspace or f"{job.id}#{attempt}")
        self.root = run_folder(context.settings, context.worker.name, run) / self.key
        self.files = Path(plan.source.folder) if self.in_place else self.root / "workspace"

    @property
    def home(self) -> Path:
        return self.shared_folder("home")

    def volume(self, name: str) -> Path:
        return self.shared_folder(f"volumes/{name}")

    def shared_folder(self, name: str) -> Path:
        """A folder that a container's user can write to, whoever that is. Its parent is private."""
        folder = self.root / name
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o777)
        return folder

    def prepare(self) -> None:
        if self.in_place:
            return
        with self.once("source") as first:
            if first:
                shutil.rmtree(self.files, ignore_errors=True)
                self._bring_source(self.shared_folder("workspace"))

    @contextlib.contextmanager
    def once(self, chore: str) -> Iterator[bool]:
        """Jobs that share the workspace take turns, and the first to succeed has done the chore."""
        self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.mkdir(exist_ok=True)
        with open(self.root / f".{chore}", "ab") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX)
            first = marker.seek(0, 2) == 0
            yield first
            if first:
                marker.write(b"done\n")

    def _bring_source(self, target: Path) -> None:
        settings, source = self._context.settings, self._plan.source
        own_folders = [settings.state, Path(settings.record_location)]
        top = Path(source.folder)
        files.copy(top, files.walk(top, source.ignore, own_folders), target)
