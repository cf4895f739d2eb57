"""PublishTestResults."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.formats import junit
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns
from pipeyard.formats.azure.tasks.publishing import keep

_Reader = Callable[[Path], Iterator[junit.Case]]
_OUTCOMES: dict[str, junit.Outcome] = {
    **dict.fromkeys(("pass", "passed", "success", "warning"), "passed"),
    **dict.fromkeys(("fail", "failed", "failure", "error", "timeout", "aborted"), "failed"),
}


def _reader(tag: str, outcome: str, name: str, message: str) -> _Reader:
    """For the formats in which a test is an element with its outcome in an attribute."""

    def cases(file: Path) -> Iterator[junit.Case]:
        for attributes, inner in junit.records(file, tag):
            # Old NUnit gives only `success`.
            old = {"True": "passed", "False": "failed"}.get(attributes.get("success", ""))
            if word := attributes.get(outcome, old):
                yield junit.Case(
                    attributes.get(name) or attributes.get("name") or inner.get(name, ""),
                    _OUTCOMES.get(word.lower(), "skipped"),
                    inner.get(message, ""),
                )

    return cases


_READERS: dict[str, _Reader] = {
    "JUnit": junit.cases,
    "NUnit": _reader("test-case", "result", "fullname", "message"),
    "VSTest": _reader("UnitTestResult", "outcome", "testName", "Message"),
    "XUnit": _reader("test", "result", "name", "message"),
    "CTest": _reader("Test", "Status", "Name", "Value"),
}


def publish_results(context: TaskContext) -> None:
    inputs = Inputs(context)
    key = "testRunner" if inputs.text("testRunner") else "testResultsFormat"
    kind = inputs.choice(key, list(_READERS), "JUnit")
    lines = inputs.lines("testResultsFiles", default="**/TEST-*.xml")
    top = inputs.path("searchFolder")
    found = Patterns(lines, top).files()
    if not found:
        missing = f"no test results match {', '.join(lines)} in {top}"
        warn(context, missing, fail=inputs.flag("failTaskOnMissingResultsFile"))
        return
    keep(context, "TestResults", found, inputs.text("testRunTitle"))
    unreadable: list[str] = []
    tests = junit.total(_cases(context, kind, found, unreadable))
    context.report_tests(tests)
    context.say(f"Tests: {tests.passed} passed, {tests.failed} failed, {tests.skipped} skipped")
    for failure in tests.failures:
        context.say(f"  {failure.name}: {failure.message}")
    for reason in unreadable:
        warn(context, reason, fail=inputs.flag("failTaskOnFailureToPublishResults"))
    if tests.failed and inputs.flag("failTaskOnFailedTests"):
        raise JobFailedError(f"{tests.failed} of the tests failed")


def _cases(
    context: TaskContext, kind: str, found: list[Path], unreadable: list[str]
) -> Iterator[junit.Case]:
    for file in found:
        cases = _READERS[kind](file)
        try:
            if first := next(cases, None):
                yield first
                yield from cases
            else:
                warn(context, f"{file} holds no {kind} tests")
        except junit.UnreadableReportError as error:
            unreadable.append(str(error))
