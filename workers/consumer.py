"""The Celery worker under a supervisor: a main process that reads queues, and its pool."""

import contextlib
import ctypes
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence

from celery import signals
from celery.apps.worker import Worker as CeleryWorker
from celery.exceptions import SecurityWarning

from pipeyard.errors import PipeyardError
from pipeyard.runs.publisher import broker_queue
from pipeyard.tasks import job
from pipeyard.tasks.context import WorkerContext

SET_PARENT_DEATH_SIGNAL = 1
SET_CHILD_SUBREAPER = 36

logger = logging.getLogger(__name__)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def fork(child: Callable[[], object]) -> int:
    if pid := os.fork():
        return pid
    status = 0
    try:
        child()
    except SystemExit:
        pass
    except PipeyardError as error:
        logger.warning("%s", error)
        status = 1
    except BaseException:
        logger.exception("a worker process failed")
        status = 1
    finally:
        os._exit(status)


def fork_helper(child: Callable[[], object], private_descriptors: Sequence[int]) -> int:
    """A child of the supervisor, which dies with it and holds none of its locks."""

    def help_out() -> None:
        prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        for descriptor in private_descriptors:
            os.close(descriptor)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        child()

    return fork(help_out)


class Consumer:
    def __init__(self, context: WorkerContext, private_descriptors: Sequence[int]) -> None:
        def consume() -> None:
            os.setpgid(0, 0)
            _consume(context._replace(engine=context.engine.forked()))

        prctl(SET_CHILD_SUBREAPER, 1)
        self._pid: int | None = fork_helper(consume, private_descriptors)
        with contextlib.suppress(OSError):
            os.setpgid(self._pid, self._pid)

    def is_alive(self) -> bool:
        """Also collects every orphan that has ended: the supervisor may be a container's init."""
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:
                if ended == self._pid:
                    self.kill()
        return self._pid is not None

    def drain(self) -> None:
        """Take no more messages, and exit when the running jobs have ended."""
        if self._pid:
            os.kill(self._pid, signal.SIGTERM)

    def kill(self) -> None:
        if not self._pid:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
            os.killpg(self._pid, signal.SIGKILL)
            while True:
                os.waitpid(-self._pid, 0)
        self._pid = None


def _consume(context: WorkerContext) -> None:
    # Celery prints a banner line when it shuts down, which would break the structured log.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    engine, worker = context.engine, context.worker
    own_queue = f"@{worker.name}"
    queues = [own_queue, *(() if worker.exclusive or worker.draining else worker.queues)]
    engine.publisher.spare_queue = own_queue
    app = engine.publisher.app
    app.conf.update(task_queues=[*map(broker_queue, queues)], task_default_queue=own_queue)
    job.register(context)
    # The warning is about pickled messages, and ours are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    # With a receiver here, Celery leaves logging as it finds it.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    CeleryWorker(
        app=app,
        hostname=f"pipeyard@{worker.name}",
        pool="prefork",
        concurrency=worker.slots,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
