"""Ends a local run whose worker is gone: at its normal end, or when someone finds it dead."""

import shutil
from collections.abc import Iterable

from pipeyard.errors import UnavailableError
from pipeyard.pipeline import ids
from pipeyard.record.record import Record
from pipeyard.runs import archive
from pipeyard.runs.engine import Engine
from pipeyard.settings import Settings
from pipeyard.store.replies import OpenRun
from pipeyard.tasks import cleanup
from pipeyard.tasks.context import WorkerFolder
from pipeyard.tasks.traces import is_locked

KILLED = "the command that ran it was killed"


def local_worker_name(run: str) -> str:
    return f"local-{ids.short(run)}"


def is_dead(settings: Settings, worker: str) -> bool:
    try:
        with open(WorkerFolder(settings, worker).lock, "rb") as lock:
            return not is_locked(lock.fileno())
    except FileNotFoundError:
        return True


def settle_dead_neighbours(engine: Engine, runs: Iterable[OpenRun]) -> None:
    """Another local run may have died holding a lock that this one waits for."""
    for run in runs:
        if run.worker and not run.ended and is_dead(engine.settings, run.worker):
            settle(engine.settings, engine, run.id, KILLED)


def settle(settings: Settings, engine: Engine | None, run: str, reason: str) -> None:
    """Kill what is left of a run, free its locks and complete its record."""
    folder = WorkerFolder(settings, local_worker_name(run))
    cleanup.wait_for_dying(folder)
    cleanup.reap(None, folder, reason)
    cleanup.release_run(settings, folder, run)
    record = Record(settings.record_location).run(run)
    try:
        if engine and engine.dispatch(engine.store.abandon(run, reason)).known:
            archive.close(record, engine.store)
        if engine:
            engine.dispatch(engine.store.leave(folder.name))
    except UnavailableError:
        reason = "its store went away"
    if not record.has_summary():
        archive.close_forgotten(record, reason)
    shutil.rmtree(folder.path, ignore_errors=True)
