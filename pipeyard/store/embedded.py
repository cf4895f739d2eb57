"""The private store of local runs: started on demand, shared, and gone when nobody uses it.

Every user of the store holds a shared lock on one file. The keeper process waits for the
exclusive lock, so the kernel tells it when the last user has gone, however that one ended.
"""

import fcntl
import hashlib
import os
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from pipeyard.errors import UnavailableError
from pipeyard.settings import Settings

START_SECONDS = 30


def runtime_folder() -> Path:
    """A folder for sockets that only this user can open.

    Always under /tmp: the state folder and $TMPDIR may be on NFS or too long for a socket's name,
    and $XDG_RUNTIME_DIR differs between a login and a cron job that must share one guard.
    """
    folder = Path(f"/tmp/pipeyard-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UnavailableError(f"{folder} is not a folder that only you can open; remove it")
    return folder


def links_folder(worker: str, run: str) -> Path:
    """For a run's sockets and links on one worker, which need short and plain paths."""
    return runtime_folder() / hashlib.sha256(f"{worker} {run}".encode()).hexdigest()[:20]


class EmbeddedStore:
    def __init__(self, settings: Settings) -> None:
        identity = os.fsencode(f"{os.path.realpath(settings.home)}\0{settings.record_url}")
        self.folder = runtime_folder() / hashlib.sha256(identity).hexdigest()[:16]
        self.url = f"unix://{self.folder / 'store.sock'}"
        self._use: IO[bytes] | None = None

    def join(self, start: bool) -> bool:
        """Keep the store alive until `leave` or this process ends. Says whether there is one."""
        if not start and not self.folder.exists():
            return False
        self._lock_use()
        with (
            open(self.folder / "start.lock", "ab") as turn,
            open(self.folder / "keeper.lock", "ab") as keeper_lock,
        ):
            # Tried in turn, so that a lock on keeper.lock is a keeper's and not another visitor's.
            fcntl.flock(turn, fcntl.LOCK_EX)
            try:
                fcntl.flock(keeper_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            if start:
                self._start_keeper(keeper_lock.fileno())
        return start

    def leave(self) -> None:
        if self._use:
            self._use.close()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self.folder / "store.sock")) == 0:
                    return
            if time.monotonic() > deadline:
                raise UnavailableError(f"the local store did not start; see {self.folder}/log")
            time.sleep(0.005)

    def _lock_use(self) -> None:
        """The keeper removes the folder as it leaves, so the locked file must still be there."""
        path = self.folder / "use.lock"
        while True:
            self.folder.mkdir(exist_ok=True)
            try:
                self._use = open(path, "ab")  # noqa: SIM115
                fcntl.flock(self._use, fcntl.LOCK_SH)
                if os.path.samestat(os.fstat(self._use.fileno()), path.stat()):
                    return
            except FileNotFoundError:
                continue

    def _start_keeper(self, keeper_lock: int) -> None:
        (self.folder / "store.sock").unlink(missing_ok=True)  # A killed keeper leaves it behind.
        with open(self.folder / "log", "wb") as log:
            subprocess.Popen(
                [sys.executable, "-P", "-m", "pipeyard.store.keeper", self.folder],
                # It outlives this command, so it must not hold on to the caller's secrets.
                env={name: os.environ[name] for name in _KEEPER_ENV if name in os.environ},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[keeper_lock],
                start_new_session=True,
            )


_KEEPER_ENV = ("PATH", "HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
