"""How each engine is given a graph and started. Nothing here is timed."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from harness import BenchmarkError, environments, prefect_server
from harness.shapes import Graph
from pipeyard.store.keeper import OLDEST_VERSION, SERVERS

SLOTS = 4
DRIVERS = Path(__file__).resolve().parent.parent / "drivers"
ENGINES = ("pipeyard", "pipeyard-fakeredis", "make", *environments.VERSIONS)


@dataclass(frozen=True)
class Work:
    graph: Graph
    scripts: dict[str, str]
    """What `sh` runs for each job."""
    folder: Path
    home: Path

    def environment(self) -> dict[str, str]:
        """Nearly empty, so that none of the caller's settings, servers or proxies apply."""
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
        }


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Engine:
    label: str
    role: Literal["pipeyard", "floor", "peer"]
    prepare: Callable[[Work], AbstractContextManager[Launch]]
    note: str = ""


def make_engine(name: str, cache: Path, scratch: Path) -> Engine:
    """`scratch` is for what an engine keeps from one run to the next."""
    if name == "pipeyard":
        return Engine(f"Pipeyard, {_redis_version()}", "pipeyard", partial(_pipeyard, {}))
    if name == "pipeyard-fakeredis":
        prepare = partial(_pipeyard, {"PATH": _path_without_redis(scratch / "path")})
        return Engine(f"Pipeyard, fakeredis {version('fakeredis')}", "pipeyard", prepare)
    if name == "make":
        return Engine(f"{_version_of('make')} (the floor; keeps no state)", "floor", _make)
    label = f"{name.title()} {environments.VERSIONS[name]}"
    programs = environments.programs(name, cache)
    if name == "snakemake":
        return Engine(label, "peer", partial(_snakemake, programs))
    if name == "prefect":
        note = "Prefect's server is started before its timing begins, which favours Prefect."
        return Engine(label, "peer", partial(_prefect, programs, scratch / "prefect"), note)
    return Engine(label, "peer", partial(_python_driver, name, programs))


@contextmanager
def _pipeyard(env: dict[str, str], work: Work) -> Iterator[Launch]:
    lines = ["jobs:"]
    for job, needs in work.graph.items():
        script = json.dumps(work.scripts[job], ensure_ascii=False)
        lines += [f"  {job}:", f"    needs: [{', '.join(needs)}]", f"    run: {script}"]
    (work.folder / "pipeline.yaml").write_text("\n".join(lines) + "\n")
    yield Launch(
        [sys.executable, "-m", "pipeyard", "run", "pipeline.yaml", "--slots", str(SLOTS)],
        env | {"PIPEYARD_HOME": str(work.home / "pipeyard")},
    )


@contextmanager
def _make(work: Work) -> Iterator[Launch]:
    jobs = " ".join(work.graph)
    lines = [f".PHONY: all {jobs}", f"all: {jobs}"]
    for job, needs in work.graph.items():
        lines += [f"{job}: {' '.join(needs)}", f"\t@{work.scripts[job].replace('$', '$$')}"]
    (work.folder / "Makefile").write_text("\n".join(lines) + "\n")
    yield Launch(["make", f"-j{SLOTS}"])


@contextmanager
def _snakemake(programs: Path, work: Work) -> Iterator[Launch]:
    command = [str(programs / "snakemake"), "--snakefile", str(DRIVERS / "Snakefile")]
    command += ["--cores", str(SLOTS), "--scheduler", "greedy"]
    # Its default limit on starts a second would be what is measured.
    command += ["--max-jobs-per-timespan", "100000/1s"]
    yield _peer(command, programs, work)


@contextmanager
def _python_driver(name: str, programs: Path, work: Work) -> Iterator[Launch]:
    yield _peer([str(programs / "python"), str(DRIVERS / f"run_{name}.py")], programs, work)


@contextmanager
def _prefect(programs: Path, home: Path, work: Work) -> Iterator[Launch]:
    with (
        prefect_server.serving(programs, home, work.environment()) as env,
        _python_driver("prefect", programs, work) as launch,
    ):
        yield Launch(launch.command, launch.env | env)


def _peer(command: list[str], programs: Path, work: Work) -> Launch:
    description = {"slots": SLOTS, "needs": work.graph, "scripts": work.scripts}
    (work.folder / "graph.json").write_text(json.dumps(description))
    # Parsl finds its interchange and its workers by name.
    return Launch(command, {"PATH": f"{programs}{os.pathsep}{work.environment()['PATH']}"})


def _version_of(program: str) -> str:
    if not shutil.which(program):
        raise BenchmarkError(f"{program} is not on PATH; install it, or choose other --engines")
    answer = subprocess.run([program, "--version"], capture_output=True, text=True)
    return answer.stdout.partition("\n")[0]


def _redis_version() -> str:
    """Pipeyard falls back to fakeredis silently, which would put a wrong name on the row."""
    server = next(filter(shutil.which, SERVERS), SERVERS[0])
    found = re.search(r" v=((\d+)\S*)", _version_of(server))
    if not found or int(found[2]) < OLDEST_VERSION:
        raise BenchmarkError(f"Pipeyard needs {server} {OLDEST_VERSION} or later")
    return f"{server.removesuffix('-server').title()} {found[1]}"


def _path_without_redis(folder: Path) -> str:
    """Links to everything else, because the server usually shares its folder with `sh`."""
    folder.mkdir()
    for entry in os.get_exec_path():
        for program in Path(entry).absolute().glob("*"):
            link = folder / program.name
            if program.name not in SERVERS and not link.is_symlink():
                link.symlink_to(program)
    return str(folder)
