"""runs, show, logs and artifacts: the commands that read what runs have done."""

import gc
import itertools
import os
import sys
import tarfile
import time
from pathlib import Path
from typing import IO

from pipeyard import files
from pipeyard.cli import following, reproducing, summary, text
from pipeyard.cli.access import Access
from pipeyard.cli.lines import LogCursor
from pipeyard.errors import InvalidError, suggest
from pipeyard.pipeline import ids
from pipeyard.pipeline.model import Job
from pipeyard.pipeline.progress import JobState
from pipeyard.record.record import file_name
from pipeyard.runs.reader import RunReader
from pipeyard.settings import load_settings


def runs(limit: int, as_json: bool) -> None:
    access = Access(load_settings())
    records = map(access.record.run, access.record.run_ids())
    states = (run.summary() or (access.state(run) if run.has_header() else None) for run in records)
    found = list(itertools.islice(filter(None, states), limit or None))
    if as_json:
        text.print_json(found)
        return
    rows = [
        (
            ids.short(run.id),
            text.coloured(run.status),
            text.moment(run.created),
            text.elapsed(run.started, run.ended),
            text.printable(run.name),
            text.printable(run.reason),
        )
        for run in found
    ]
    heading = ("RUN", "STATUS", "CREATED", "TIME", "PIPELINE", "")
    text.echo(
        text.table([heading, *rows]) if rows else "no runs yet; start one with `pipeyard run`"
    )


def show(name: str, job: str | None, as_json: bool) -> None:
    reader = _open(name)
    reader.explain_waits()
    if job is not None:
        reproducing.show_job(reader, _find_job(reader, job), as_json)
    elif as_json:
        text.print_json(reader.run)
    else:
        text.echo(summary.describe(reader))


def logs(name: str, job: str | None, follow: bool, attempt: int | None) -> None:
    gc.enable()
    if job is None:
        access = Access(load_settings())
        record = access.find(name)
        reader = access.reader(record, advanced=False)
        view = following.PlainView(reader, sys.stdout, statuses=False)
        if follow:
            following.follow(view, lambda: access.engine_of(record, reader.header))
        else:
            view.show(reader.advance())
            view.show_running(last=True)
        return None
    reader = _open(name)
    state = _find_job(reader, job)
    if attempt and attempt > state.attempts and not follow:
        raise InvalidError(f"'{job}' has had {text.count(state.attempts, 'attempt')}")
    if isinstance(item := reader.progress.items[job], Job) and item.kept:
        return logs(item.kept.run, job, follow, attempt)
    cursor = LogCursor(reader, state.id, attempt or 1)
    while True:
        for data in cursor.read():
            sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        if cursor.attempt < state.attempts and not attempt:
            cursor = LogCursor(reader, state.id, cursor.attempt + 1)
            print(f"--- attempt {cursor.attempt}", file=sys.stderr)
        elif not follow or state.status.is_final or cursor.attempt < state.attempts:
            return None
        elif not reader.advance(following.WAIT_SECONDS) and not reader.store:
            time.sleep(following.WAIT_SECONDS)


def artifacts(name: str, job: str | None, to: Path | None, as_json: bool) -> None:
    """Without JOB, each job's files go in a folder of its name, so that none replaces another."""
    reader = _open(name)
    found = []
    saved: set[Path] = set()
    for state in reader.run.jobs if job is None else [_find_job(reader, job)]:
        if not (state.details and state.details.artifacts):
            continue
        is_plain = "/" not in state.id and state.id[0] != "."
        folder = to if job or not to else to / (state.id if is_plain else file_name(state.id))
        for stream in reader.record.artifacts(state.id):
            found += [
                {"job": state.id, "path": path} for path in _save_or_list(stream, folder, saved)
            ]
    if as_json:
        text.print_json(found)
    else:
        rows = [(entry["job"], text.printable(entry["path"])) for entry in found]
        text.echo(text.table(rows) or "no artifacts")


def _save_or_list(stream: IO[bytes], folder: Path | None, saved: set[Path]) -> list[str]:
    if folder:

        def unless_taken(name: str) -> str:
            path = folder / name
            if path not in saved and os.path.lexists(path):
                raise InvalidError(f"{path} exists, and would be replaced; choose an empty folder")
            saved.add(path)
            return name

        folder.mkdir(parents=True, exist_ok=True)
        return [str(folder / path) for path in files.unpack(stream, folder, unless_taken)]
    with stream, tarfile.open(fileobj=stream, mode="r|*") as archive:
        return [member.name for member in archive if not member.isdir()]


def _open(name: str) -> RunReader:
    access = Access(load_settings())
    return access.reader(access.find(name))


def _find_job(reader: RunReader, job: str) -> JobState:
    if job not in reader.progress.jobs:
        inside = [item.id for item in reader.progress.items.values() if item.parent == job]
        remedy = (
            f"name one of {', '.join(inside[:10])}"
            if inside
            else suggest(job, reader.progress.jobs, "jobs")
        )
        raise InvalidError(f"run {ids.short(reader.run.id)} has no job '{job}'; {remedy}")
    return reader.progress.jobs[job]
