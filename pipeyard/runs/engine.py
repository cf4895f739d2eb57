"""A store and a record, and what must follow from each change in the store."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeyard import formats
from pipeyard.pipeline import canvas
from pipeyard.pipeline.model import Plan
from pipeyard.pipeline.protocols import Facts
from pipeyard.record.record import LocalOwner, Record
from pipeyard.runs.plans import Plans
from pipeyard.settings import Settings
from pipeyard.store.client import Store
from pipeyard.store.replies import Ready, Reply

if TYPE_CHECKING:
    from pipeyard.runs.publisher import Publisher


class Engine:
    def __init__(self, settings: Settings, redis_url: str) -> None:
        self.settings = settings
        self.store = Store(redis_url)
        self.record = Record(settings.record_location)
        self.plans = Plans(self.store)

    @functools.cached_property
    def publisher(self) -> "Publisher":
        """Loaded late, because commands that only read have no use for Celery."""
        from pipeyard.runs.publisher import Publisher

        return Publisher(self.store)

    def forked(self) -> "Engine":
        """For a child process: its own connections, and the plans that are already loaded."""
        engine = Engine(self.settings, self.store.url)
        engine.plans = self.plans
        return engine

    def create(self, run: str, plan: Plan, owner: LocalOwner | None = None) -> None:
        """Put a run on record and in the store, where it waits for `open`."""
        self.record.run(run).write_header(plan, owner)
        self.store.create(run, plan, owner.worker if owner else None)

    def open(self, run: str) -> None:
        self.dispatch(self.store.open(run))

    def cancel(self, run: str, reason: str, force: bool = False) -> None:
        self.dispatch(self.store.cancel(run, reason, force))

    def dispatch(self, reply: Reply) -> Reply:
        self.publish(self.ready_after(reply))
        return reply

    def ready_after(self, reply: Reply) -> list[Ready]:
        """The jobs that a change made ready, once the formats have answered what it asked."""
        ready, asks = list(reply.ready), list(reply.asks)
        while asks:
            answer = self._ask_format(*asks.pop())
            ready += answer.ready
            asks += answer.asks
        return ready

    def publish(self, ready: Iterable[Ready]) -> None:
        by_run: defaultdict[str, dict[str, Ready]] = defaultdict(dict)
        for entry in ready:
            by_run[entry.run][entry.job] = entry
        for run, entries in by_run.items():
            if graph := self.plans.with_items(run, entries):
                pieces = canvas.shape(graph, list(entries))
                self.publisher.publish(run, list(entries.values()), pieces)

    def _ask_format(self, run: str, item_id: str) -> Reply:
        graph = self.plans.latest(run)
        known = graph and self.store.facts(run, graph.items[item_id]).facts
        if not graph or not known:
            return Reply()
        item = graph.items[item_id]
        facts = Facts(
            statuses=dict(zip(item.needs, known.statuses, strict=True)),
            outputs=self.store.outputs(run, graph.needed_jobs(item_id)),
            upstream_failed=known.upstream_failed,
            cancelled=known.cancelled,
        )
        decision = formats.get_format(graph.plan.format).decide(graph.plan, item, facts)
        return self.store.decide(run, item_id, known.cancelled, decision)
