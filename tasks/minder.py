"""Keeps in touch with the store while attempts run: leases, live logs, and orders to stop."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator

from pipeyard.errors import UnavailableError
from pipeyard.store.replies import Stop
from pipeyard.tasks.surroundings import Surroundings

TICK_SECONDS = 0.2
RENEWALS_A_LEASE = 6

logger = logging.getLogger(__name__)


class _Watch:
    def __init__(
        self, around: Surroundings, chord: str | None, run_beside: Callable[[str], None]
    ) -> None:
        self._around, self._chord, self._run_beside = around, chord, run_beside
        self._renewed = around.started
        self._sent_size = 0
        self._sent_details = around.details

    def store_log(self) -> None:
        self._around.log.store_if_due()

    def tick(self) -> None:
        around, now = self._around, time.monotonic()
        if now - around.started < TICK_SECONDS / 2:
            return
        lease_seconds = around.context.worker.lease
        renewing = now - self._renewed > lease_seconds / RENEWALS_A_LEASE
        tail = around.log.tail() if around.log.size > self._sent_size else None
        details = around.details
        reply = around.context.engine.store.renew(
            around.lease,
            lease_seconds if renewing else None,
            details=None if details is self._sent_details else details,
            tail=tail,
            chord=self._chord,
        )
        self._sent_details = details
        if tail:
            self._sent_size = tail[0] + len(tail[1])
        if reply.refused:
            around.order_stop(Stop("lost", "its lease had run out", force=True))
        around.heard_at = now
        if renewing:
            self._renewed = now
        if reply.stop:
            around.order_stop(reply.stop)
        for job in reply.beside:
            self._run_beside(job)


class Minder:
    """Its threads last as long as the process, so that a short job costs them nothing."""

    def __init__(self) -> None:
        self._watches: set[_Watch] = set()
        self._started_in = 0

    @contextlib.contextmanager
    def minding(
        self, around: Surroundings, chord: str | None, run_beside: Callable[[str], None]
    ) -> Iterator[None]:
        if self._started_in != os.getpid():
            self._started_in = os.getpid()
            # Apart, so that a record that hangs cannot cost a healthy job its lease.
            for duty in (_Watch.tick, _Watch.store_log):
                threading.Thread(target=self._mind, args=[duty], daemon=True).start()
        watch = _Watch(around, chord, run_beside)
        self._watches.add(watch)
        try:
            yield
        finally:
            self._watches.discard(watch)

    def _mind(self, duty: Callable[[_Watch], None]) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            for watch in self._watches.copy():
                try:
                    duty(watch)
                except UnavailableError as error:
                    logger.debug("will try again: %s", error)
                except Exception:
                    logger.exception("could not mind an attempt")
