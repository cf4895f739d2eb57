"""A virtual environment for each peer, so that none pays for another's plugins or pins."""

import os
import subprocess
import sys
from pathlib import Path

from harness import BenchmarkError

VERSIONS = {
    "luigi": "3.8.1",
    "snakemake": "9.27.2",
    "parsl": "2026.11.30",
    "prefect": "3.10.0",
}


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pipeyard-benchmarks"


def programs(peer: str, cache: Path) -> Path:
    """The bin folder of the peer's environment, which uses the same Python as Pipeyard."""
    return cache / f"{peer}-{VERSIONS[peer]}-{sys.implementation.cache_tag}" / "bin"


def install(peer: str, cache: Path) -> None:
    folder = programs(peer, cache).parent
    # Written last, so that an interrupted install is made again.
    complete = folder / "complete"
    if complete.exists():
        return
    requirement = f"{peer}=={VERSIONS[peer]}"
    print(f"installing {requirement} in {folder}", file=sys.stderr)
    for command in (
        [sys.executable, "-m", "venv", "--clear", str(folder)],
        [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", requirement],
    ):
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise BenchmarkError(f"could not install {requirement}; leave it out with --engines")
    complete.touch()
