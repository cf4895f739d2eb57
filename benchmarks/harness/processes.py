"""Starting a program, and leaving nothing of it behind to slow the next one."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 15
LINGER_SECONDS = 3
PR_SET_CHILD_SUBREAPER = 36


@contextmanager
def started(
    command: list[str], folder: Path, env: dict[str, str], output: Path
) -> Iterator[subprocess.Popen[bytes]]:
    # A file and not a pipe, so that no engine waits for a reader.
    with output.open("wb") as stream:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    os.killpg(process.pid, signal.SIGINT)
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def leaving_nothing() -> Iterator[None]:
    """Waits for every process that was started inside, and ends those that linger."""
    # Pipeyard's store and Parsl's workers detach. This keeps them among our descendants.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    # A shell can hand us children that are not ours to end, as in `> >(tee FILE)`.
    earlier = _descendants()
    try:
        yield
    finally:
        while left := _descendants() - earlier:
            for straggler in psutil.wait_procs(left, timeout=LINGER_SECONDS)[1]:
                with suppress(psutil.NoSuchProcess):
                    straggler.kill()


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def last_lines(output: Path) -> str:
    return "\n".join(output.read_text(errors="replace").splitlines()[-20:])
