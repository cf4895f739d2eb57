"""Times one run of one engine, and checks that it did the work."""

import shlex
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import BenchmarkError
from harness.engines import Engine, Work
from harness.processes import last_lines, leaving_nothing, started
from harness.shapes import Graph


@dataclass(frozen=True)
class Timing:
    seconds: float
    job_milliseconds: float | None
    """None for a single job, which has no first and last."""


def measure(engine: Engine, graph: Graph, timeout: float) -> Timing:
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as name:
        root = Path(name)
        log = root / "log" / "jobs"
        log.parent.mkdir()
        scripts = {job: f"echo {job} >> {shlex.quote(str(log))}" for job in graph}
        work = Work(graph, scripts, root / "work", root / "home")
        work.folder.mkdir()
        work.home.mkdir()
        with leaving_nothing(), engine.prepare(work) as launch:
            env = work.environment() | launch.env
            seconds = _time(launch.command, work.folder, env, root / "output", timeout)
        check(graph, log.read_text().splitlines() if log.exists() else [])
        return Timing(seconds, _job_milliseconds(log, len(graph)))


def check(graph: Graph, ran: list[str]) -> None:
    counts = Counter(ran)
    for job in [*graph, *counts]:
        if counts[job] != (expected := int(job in graph)):
            raise BenchmarkError(f"{job} ran {counts[job]} times, not {expected}")
    place = {job: index for index, job in enumerate(ran)}
    for job, needs in graph.items():
        for need in needs:
            if place[need] > place[job]:
                raise BenchmarkError(f"{job} ran before {need}, which it needs")


def _time(
    command: list[str], folder: Path, env: dict[str, str], output: Path, timeout: float
) -> float:
    began = time.perf_counter()
    with started(command, folder, env, output) as process:
        # Popen.wait polls when it has a timeout, which would add up to 50 ms to a figure.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        waiter.join(timeout)
        seconds = time.perf_counter() - began
        status = process.returncode
    if status != 0:
        ending = f"took over {timeout:g} s" if status is None else f"exited with {status}"
        raise BenchmarkError(f"it {ending}; its output ends:\n{last_lines(output)}")
    return seconds


def _job_milliseconds(log: Path, jobs: int) -> float | None:
    """The first job creates the log, which stamps its folder; the last one stamps the log.

    So nothing watches while an engine runs. The stamps are as fine as the kernel's tick, 1 to
    10 ms, which is shared between all the jobs of a run.
    """
    if jobs == 1:
        return None
    return (log.stat().st_mtime_ns - log.parent.stat().st_mtime_ns) / 1e6 / (jobs - 1)
