"""Times Pipeyard beside other engines on graphs of trivial jobs, and prints Markdown.

Each peer is installed on first use, in a virtual environment of its own. Progress goes to
standard error. The exit status is 1 if any run failed or ran its jobs wrongly. Linux only.
"""

import argparse
import math
import os
import platform
import sys
import tempfile
from pathlib import Path

from harness import BenchmarkError, environments
from harness.engines import ENGINES, SLOTS, Engine, make_engine
from harness.isolation import isolate
from harness.report import Results, report
from harness.runner import measure
from harness.shapes import SHAPES, Shape, fan, make_shape

# It is there to load code and fill caches, which a small graph does as well as a large one.
WARM_UP = fan(2 * SLOTS, seed=0)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="default: all")
    add("--repeats", type=int, default=3, help="timed runs for each median (default: 3)")
    add("--scale", type=float, default=1, help="multiplies the sizes of the graphs (default: 1)")
    add("--seed", type=int, default=1, help="for the layered graph (default: 1)")
    add("--timeout", type=float, default=600, help="seconds that a run may take (default: 600)")
    add(
        "--cache",
        type=Path,
        default=environments.default_cache(),
        help="where the peers are installed (default: %(default)s)",
    )
    options = parser.parse_args()
    for name in ("repeats", "scale", "timeout"):
        if not 0 < getattr(options, name) < math.inf:
            parser.error(f"--{name} must be a number above 0")
    return options


def collect(engines: list[Engine], shapes: list[Shape], repeats: int, timeout: float) -> Results:
    for engine in engines:
        print(f"warm-up: {engine.label}", file=sys.stderr)
        try:
            measure(engine, WARM_UP, timeout)
        except BenchmarkError as error:
            raise BenchmarkError(f"{engine.label} failed its warm-up: {error}") from None
    results: Results = {engine: {shape.label: [] for shape in shapes} for engine in engines}
    for repeat in range(repeats):
        # Engines take turns, in a changing order, so that drift in the machine falls on all.
        turn = repeat % len(engines)
        for shape in shapes:
            for engine in engines[turn:] + engines[:turn]:
                timings = results[engine][shape.label]
                if len(timings) < repeat:
                    continue
                try:
                    timings.append(measure(engine, shape.graph, timeout))
                    outcome = f"{timings[-1].seconds:.2f} s"
                except BenchmarkError as error:
                    # A median of only the runs that went well would flatter the engine.
                    timings.clear()
                    outcome = f"FAILED: {error}"
                place = f"{repeat + 1}/{repeats} {shape.label}"
                print(f"{place}: {engine.label}: {outcome}", file=sys.stderr)
    return results


def main() -> int:
    options = parse_arguments()
    names = [name for name in ENGINES if name in options.engines]
    cache = options.cache.resolve()
    # Before isolation, since installing needs the network.
    for name in names:
        if name in environments.VERSIONS:
            environments.install(name, cache)
    network = isolate()
    print(
        f"{len(os.sched_getaffinity(0))} cores, {SLOTS} slots, Python {platform.python_version()}, "
        f"seed {options.seed}, medians of {options.repeats}, {network}.\n",
        flush=True,
    )
    shapes = [
        make_shape(name, options.scale, options.seed) for name in SHAPES if name in options.shapes
    ]
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        engines = [make_engine(name, cache, Path(scratch)) for name in names]
        results = collect(engines, shapes, options.repeats, options.timeout)
    print(report(results, [shape.label for shape in shapes]))
    return 0 if all(all(cells.values()) for cells in results.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
