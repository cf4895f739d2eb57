"""The figures, as Markdown."""

from statistics import median

from harness.engines import Engine
from harness.runner import Timing

Results = dict[Engine, dict[str, list[Timing]]]
"""By engine, then by the label of the shape. A cell in which any run failed is empty."""


def report(results: Results, shapes: list[str]) -> str:
    rows = [
        [engine.label, *(_cell(cells[shape]) for shape in shapes)]
        for engine, cells in results.items()
    ]
    parts = [
        "Whole-process seconds / milliseconds a job between the first job and the last:",
        _table(["Engine", *shapes], rows),
    ]
    if ratios := _ratio_rows(results, shapes):
        parts += [
            "The fastest peer's time divided by Pipeyard's; above 1, Pipeyard is faster:",
            _table(["Engine", "Measure", *shapes], ratios),
        ]
    return "\n\n".join([*parts, *(engine.note for engine in results if engine.note)])


def _seconds(timings: list[Timing]) -> float | None:
    return median(timing.seconds for timing in timings) if timings else None


def _job_milliseconds(timings: list[Timing]) -> float | None:
    known = [timing.job_milliseconds for timing in timings if timing.job_milliseconds is not None]
    return median(known) if known else None


def _cell(timings: list[Timing]) -> str:
    figures = (_seconds(timings), _job_milliseconds(timings))
    return " / ".join(_number(figure) for figure in figures if figure is not None) or "failed"


def _number(figure: float) -> str:
    return f"{figure:.{3 if figure < 0.1 else 2 if figure < 10 else 1}f}"


def _ratio_rows(results: Results, shapes: list[str]) -> list[list[str]]:
    peers = [engine for engine in results if engine.role == "peer"]
    rows = []
    for ours in (engine for engine in results if engine.role == "pipeyard" and peers):
        # The peer that ends first is not always the one with the lowest cost a job.
        for name, measure in (("whole process", _seconds), ("a job", _job_milliseconds)):
            row = [ours.label, name]
            for shape in shapes:
                theirs = {peer.label: measure(results[peer][shape]) for peer in peers}
                row.append(_ratio(measure(results[ours][shape]), theirs))
            rows.append(row)
    return rows


def _ratio(ours: float | None, theirs: dict[str, float | None]) -> str:
    known = [(figure, label) for label, figure in theirs.items() if figure is not None]
    # A peer that failed might have been the fastest.
    if not ours or len(known) < len(theirs):
        return "-"
    best, label = min(known)
    return f"{best / ours:.2f}x ({label.split()[0]})"


def _table(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])
