"""Where workspaces are on a worker's disk, and whether an earlier run's is still there."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from pipeyard.record.record import file_name
from pipeyard.settings import Settings

if TYPE_CHECKING:
    from pipeyard.store.client import Store

PROBE_SECONDS = 15


def run_folder(settings: Settings, worker: str, run: str) -> Path:
    """Holds all of a run's workspaces on one worker."""
    return settings.state / "workspaces" / run / file_name(worker)


def has_workspace(settings: Settings, worker: str, run: str, key: str) -> bool:
    """A link means that a rerun has taken the workspace over, and changed it since."""
    folder = run_folder(settings, worker, run) / file_name(key)
    return not folder.is_symlink() and (folder / "workspace").is_dir()


def answer_probe(settings: Settings, worker: str, probe: str) -> bool:
    run, _, key = probe.partition("/")
    return has_workspace(settings, worker, run, key)


def ask_worker(store: "Store", worker: str, run: str, key: str) -> bool:
    deadline = time.monotonic() + PROBE_SECONDS
    answer = store.probe(worker, f"{run}/{key}", first=True)
    while answer is None and time.monotonic() < deadline:
        time.sleep(0.1)
        answer = store.probe(worker, f"{run}/{key}", first=False)
    return bool(answer)
