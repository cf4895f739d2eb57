"""Reads every file under a folder as a Cloud Build file, and prints what is refused and why.

python benchmarks/corpus.py FOLDER
"""

import argparse
import statistics
import time
from collections import Counter
from pathlib import Path

from pipeyard.errors import PipeyardError
from pipeyard.formats import get_format
from pipeyard.pipeline.protocols import Request

RUN_ID = "00000000-0000-0000-0000-000000000000"


def check(file: Path) -> str:
    try:
        plan = get_format("cloudbuild").read(Request(file, file.parent.resolve(), {}, RUN_ID))
    except PipeyardError as error:
        print(f"{type(error).__name__}: {error}")
        return "refused"
    return "accepted, with values to supply" if plan.missing else "accepted, ready to run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(path for path in parser.parse_args().folder.rglob("*") if path.is_file())
    if not files:
        parser.error("the folder holds no files")
    outcomes: Counter[str] = Counter()
    milliseconds = []
    for file in files:
        started = time.perf_counter()
        outcomes[check(file)] += 1
        milliseconds.append((time.perf_counter() - started) * 1000)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:5} {outcome}")
    accepted = len(files) - outcomes["refused"]
    print(f"accepted {accepted} of {len(files)} ({accepted / len(files):.1%})")
    print(
        f"median {statistics.median(milliseconds):.1f} ms a file, most {max(milliseconds):.0f} ms"
    )


if __name__ == "__main__":
    main()
