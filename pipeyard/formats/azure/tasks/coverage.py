"""PublishCodeCoverageResults."""

from pathlib import Path

from pipeyard.formats import junit
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns
from pipeyard.formats.azure.tasks.publishing import keep


def publish_coverage(context: TaskContext) -> None:
    inputs = Inputs(context)
    top = inputs.rooted("")
    location = inputs.required("summaryFileLocation")
    strict = inputs.flag("failIfCoverageEmpty")
    summaries = Patterns(location.splitlines(), top).files()
    if not summaries:
        warn(context, f"no coverage results match {location}", fail=strict)
        return
    others = inputs.lines("additionalCodeCoverageFiles")
    others += [f"{folder}/**" for folder in inputs.lines("reportDirectory")]
    keep(context, "CodeCoverage", sorted({*summaries, *Patterns(others, top).files()}))
    filled = [file for file in summaries if _describe(context, file)]
    if not filled:
        warn(context, "the coverage results are empty", fail=strict)


def _describe(context: TaskContext, file: Path) -> bool:
    """Says whether the file may hold any coverage."""
    try:
        lines = _lines(file)
    except (junit.UnreadableReportError, ValueError):
        lines = None
    if lines is None:
        context.say(f"{file} is not readable as Cobertura or JaCoCo, so it is only kept")
        return file.exists() and file.stat().st_size > 0
    covered, total = lines
    if total:
        context.say(f"Line coverage: {covered / total:.1%} ({covered} of {total}) in {file}")
    return total > 0


def _lines(file: Path) -> tuple[int, int] | None:
    """How many are covered, and how many there are."""
    starts = (event for event in junit.events(file) if event.kind == "start")
    root = next(starts)
    if root.value == "report":
        for _, depth, tag, counts in starts:
            if (depth, tag, counts.get("type")) == (2, "counter", "LINE"):
                covered = int(counts.get("covered", 0))
                return covered, covered + int(counts.get("missed", 0))
        return 0, 0
    if root.value != "coverage" or "line-rate" not in root.attributes:
        return None
    if "lines-valid" in root.attributes:
        return int(root.attributes.get("lines-covered", 0)), int(root.attributes["lines-valid"])
    # Older writers give no totals. This depth is that of a class's lines; its methods repeat them.
    hits = [
        event.attributes.get("hits", "0") != "0"
        for event in starts
        if (event.depth, event.value) == (7, "line")
    ]
    return sum(hits), len(hits)
