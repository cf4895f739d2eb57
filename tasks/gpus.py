"""Gives each job GPUs that no other job on this machine has."""

import contextlib
import fcntl
import time
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from pipeyard.record.record import file_name
from pipeyard.store.embedded import runtime_folder

POLL_SECONDS = 0.1


class Gpus(NamedTuple):
    """A worker's devices, and which of its jobs get how many."""

    devices: tuple[str, ...] = ()
    each: int = 1
    queues: tuple[str, ...] = ()

    @contextlib.contextmanager
    def taking(self, tenant: str, check_stop: Callable[[], None]) -> Iterator[list[str]]:
        """Jobs with one tenant, the steps of a build that run together, get the same devices.

        A device is a locked file, so the kernel frees it whenever its holder dies. The wait is
        only for another worker that was given the same devices: slots never outnumber shares.
        """
        with contextlib.ExitStack() as held:
            while not (taken := self._try(tenant, held)):
                check_stop()
                time.sleep(POLL_SECONDS)
            yield taken

    def _try(self, tenant: str, held: contextlib.ExitStack) -> list[str]:
        folder = runtime_folder() / "gpus"
        folder.mkdir(exist_ok=True)
        with open(folder / ".turn", "a") as turn, contextlib.ExitStack() as looked_at:
            fcntl.flock(turn, fcntl.LOCK_EX)
            files = {
                device: looked_at.enter_context(open(folder / file_name(device), "a+"))
                for device in self.devices
            }
            tenants = {device: _tenant(file) for device, file in files.items()}
            shared = [device for device in self.devices if tenants[device] == tenant]
            taken = (
                shared or [device for device in self.devices if not tenants[device]][: self.each]
            )
            if len(taken) < self.each:
                return []
            for device in taken:
                files[device].truncate(0)
                print(tenant, end="", file=files[device], flush=True)
                fcntl.flock(files[device], fcntl.LOCK_SH)
            held.enter_context(looked_at.pop_all())
            return taken


def _tenant(file: IO[str]) -> str | None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.seek(0)
        return file.read()
    fcntl.flock(file, fcntl.LOCK_UN)
    return None
