"""A worker's first process. It keeps the Celery worker alive, and does all that is not a job."""

import fcntl
import logging
import math
import os
import socket
import time

from msgspec.structs import replace

from pipeyard.errors import InvalidError, UnavailableError
from pipeyard.runs import sweep
from pipeyard.runs.engine import Engine
from pipeyard.store.replies import OpenRun, Reply, Worker
from pipeyard.tasks import cleanup
from pipeyard.tasks.context import WorkerFolder
from pipeyard.workers.consumer import Consumer

RESTART_SECONDS = 1

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, engine: Engine, worker: Worker) -> None:
        self.engine = engine
        self.folder = WorkerFolder(engine.settings, worker.name)
        engine.settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.attempts.mkdir(exist_ok=True)
        self.folder.runs.mkdir(exist_ok=True)
        self._lock = open(self.folder.lock, "a+")  # noqa: SIM115
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InvalidError(
                f"a worker named {worker.name} is running here; use --name"
            ) from None
        self.worker = replace(worker, folder=self._folder_identity())
        self.private_descriptors = [self._lock.fileno()]
        self.consumer: Consumer | None = None
        self._started_at = -math.inf

    def keep_consuming(self) -> None:
        if self.consumer and self.consumer.is_alive():
            return
        if time.monotonic() - self._started_at > RESTART_SECONDS:
            if self.consumer:
                logger.warning("the Celery worker exited; starting it again")
            self._started_at = time.monotonic()
            self.consumer = Consumer(self.engine, self.worker, self.folder, self._unshare)

    def report(self) -> Reply:
        """Clear up after dead attempts and finished runs, and tell the store that we live."""
        running = cleanup.reap(self.engine, self.folder, "its process on the worker died")
        self.worker = replace(self.worker, running=tuple(running))
        reply = self.engine.store.heartbeat(self.worker, os.listdir(self.folder.runs))
        if reply.refused:
            raise InvalidError(f"another live worker is named {self.worker.name}; use --name")
        self.engine.dispatch(reply)
        for run in set(reply.over) - {run for run, _ in running}:
            cleanup.release_run(self.engine.settings, self.folder, run)
        return reply

    def tend(self) -> tuple[Reply, tuple[OpenRun, ...]] | None:
        """One round of duties. Returns None during an outage."""
        try:
            return self.report(), sweep.sweep(self.engine)
        except UnavailableError as error:
            logger.warning("%s", error)
            return None

    def _folder_identity(self) -> str:
        self._lock.seek(0)
        if not (identity := self._lock.read()):
            identity = os.urandom(8).hex()
            print(identity, end="", file=self._lock, flush=True)
        return identity

    def _unshare(self) -> None:
        for descriptor in self.private_descriptors:
            os.close(descriptor)


def describe_worker(engine: Engine, name: str, slots: int) -> Worker:
    return Worker(
        name=name,
        life=os.urandom(8).hex(),
        folder="",
        host=socket.gethostname(),
        slots=slots,
        lease=engine.settings.lease_seconds,
    )
