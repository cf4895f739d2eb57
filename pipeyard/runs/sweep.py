"""The sweep. Every long-lived process offers to run it, and the store lets one at a time."""

import logging
import time

from pipeyard.errors import PipeyardError
from pipeyard.runs import archive
from pipeyard.runs.engine import Engine
from pipeyard.store.replies import OpenRun

INTERVAL_SECONDS = 0.5
# A record that hangs must not keep a worker from its heartbeats for one run after another.
PATIENCE_SECONDS = 2

logger = logging.getLogger(__name__)


def sweep(engine: Engine) -> tuple[OpenRun, ...]:
    """Returns the runs that the store has, or none if it was not this process's turn."""
    runs = engine.dispatch(engine.store.sweep(engine.settings, INTERVAL_SECONDS)).runs
    if runs:
        engine.dispatch(engine.store.break_deadlocks())
    started = time.monotonic()
    for run in runs:
        record = engine.record.run(run.id)
        try:
            if run.ended:
                archive.close(record, engine.store)
            elif run.events > run.archived:
                archive.save_events(record, engine.store, run.archived)
        except PipeyardError as error:
            logger.warning("could not write a run's record: %s", error, extra={"run": run.id})
            if time.monotonic() - started > PATIENCE_SECONDS:
                break
    return runs
