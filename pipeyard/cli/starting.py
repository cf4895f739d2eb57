"""run: the command that starts a run on the embedded default and sees it to its end."""

import logging
import sys
from pathlib import Path
from typing import Any

from pipeyard.cli import following, summary, text
from pipeyard.pipeline import ids
from pipeyard.pipeline.model import Plan
from pipeyard.record.record import RunRecord
from pipeyard.runs.reader import RunReader
from pipeyard.runs.reading import read_plan, require_values
from pipeyard.settings import Settings, load_settings
from pipeyard.store.embedded import EmbeddedStore
from pipeyard.tasks.preflight import check_machine


def run(
    file: Path, slots: int | None, containers: bool | None, as_json: bool, **reading: Any
) -> int:
    settings = load_settings(slots=slots, containers=containers)
    run_id = ids.new_run_id()
    plan = read_plan(file, run_id, **reading)
    require_values(plan)
    return run_here(settings, run_id, plan, as_json)


def run_here(settings: Settings, run_id: str, plan: Plan, as_json: bool) -> int:
    check_machine(plan, settings)
    text.print_notes(plan.notes)
    # The store starts while Celery is imported, which takes longer.
    embedded = EmbeddedStore(settings)
    embedded.join(start=True)
    from pipeyard.runs.engine import Engine
    from pipeyard.workers.local import LocalRun

    logging.basicConfig(format="pipeyard: %(message)s")
    logging.getLogger("celery").setLevel(logging.CRITICAL)
    embedded.wait_until_ready()
    engine = Engine(settings, embedded.url)
    record = engine.record.run(run_id)
    with LocalRun(engine, run_id, plan) as local:
        reader = RunReader(record, record.header(), engine.store)
        with following.interrupts_cancel(
            lambda reason, force: engine.cancel(run_id, reason, force=force)
        ):
            announce(record, plan)
            engine.open(run_id)
            following.follow(following.choose_view(reader, as_json), local.check)
    return conclude(reader, as_json)


def announce(record: RunRecord, plan: Plan) -> None:
    jobs = text.count(len(plan.jobs), "job")
    print(f"{plan.name}: run {record.id} ({jobs})", file=sys.stderr, flush=True)


def conclude(reader: RunReader, as_json: bool) -> int:
    reader.store = None
    if as_json:
        text.print_json(reader.run)
    else:
        text.echo(f"\n{summary.describe(reader)}")
    return summary.exit_status(reader.run)
