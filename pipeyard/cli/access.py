"""Finds a run, and the store that has it if it is still live."""

import functools
from typing import TYPE_CHECKING

from pipeyard.pipeline.progress import RunState
from pipeyard.record.record import Header, Record, RunRecord
from pipeyard.runs.reader import RunReader
from pipeyard.settings import Settings

if TYPE_CHECKING:
    from pipeyard.runs.engine import Engine


class Access:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.record = Record(settings.record_location)

    def find(self, name: str) -> RunRecord:
        return self.record.run(self.record.find(name))

    def state(self, record: RunRecord) -> RunState:
        if summary := record.summary():
            return summary
        reader = self.reader(record)
        reader.explain_waits()
        return reader.run

    def reader(self, record: RunRecord, *, advanced: bool = True) -> RunReader:
        header = record.header()
        engine = None if record.has_summary() else self.engine_of(record, header)
        reader = RunReader(record, header, engine.store if engine else None)
        if advanced:
            reader.advance()
        return reader

    def engine_of(self, record: RunRecord, header: Header) -> "Engine | None":
        """A local run whose owner is found dead is settled here and now."""
        from pipeyard.workers import orphans

        if not header.owner or not orphans.is_here(self.settings, header.owner):
            return None
        if orphans.is_dead(self.settings, header.owner.worker):
            orphans.settle(self.settings, self.local, record.id, "its `pipeyard run` was killed")
        return self.local

    @functools.cached_property
    def local(self) -> "Engine | None":
        """The embedded store, if it is running."""
        from pipeyard.runs.engine import Engine
        from pipeyard.store.embedded import EmbeddedStore

        self._embedded = EmbeddedStore(self.settings)
        if not self._embedded.join(start=False):
            return None
        self._embedded.wait_until_ready()
        return Engine(self.settings, self._embedded.url)
