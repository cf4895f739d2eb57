"""JUnit reports, and the reading of any test tool's XML in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.parsers import expat

from pipeyard.errors import JobFailedError
from pipeyard.pipeline.model import MOST_FAILED_TESTS, FailedTest, Tests

_LONGEST_TEXT = 300
_CHUNK = 1 << 20
# The parser holds a whole tag and every open element, and no real report comes near these.
_LONGEST_TAG = 32 << 20
_DEEPEST = 200
_MOST_KINDS = 100

Outcome = Literal["passed", "failed", "skipped"]


class UnreadableReportError(JobFailedError):
    """A report is not XML, or is XML that is not safe to read."""


class Case(NamedTuple):
    name: str
    outcome: Outcome
    message: str = ""


class Event(NamedTuple):
    kind: Literal["start", "text", "end"]
    depth: int
    """Of the element that it belongs to. The root's is 1."""
    value: str
    """The tag, or a piece of text."""
    attributes: dict[str, str] = {}


class Record(NamedTuple):
    """An element, flattened."""

    attributes: dict[str, str]
    inner: dict[str, str]
    """Each tag found inside -> the start of its message attribute, or else of its text."""


def cases(file: Path) -> Iterator[Case]:
    for attributes, inner in records(file, "testcase"):
        name = ".".join(filter(None, (attributes.get("classname"), attributes.get("name"))))
        if "failure" in inner or "error" in inner:
            yield Case(name, "failed", inner.get("failure") or inner.get("error", ""))
        else:
            yield Case(name, "skipped" if "skipped" in inner else "passed")


def total(found: Iterable[Case]) -> Tests:
    counts: Counter[Outcome] = Counter()
    failures: list[FailedTest] = []
    for case in found:
        counts[case.outcome] += 1
        if case.outcome == "failed" and len(failures) < MOST_FAILED_TESTS:
            failures.append(FailedTest(_short(case.name), _short(case.message)))
    return Tests(
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        failures=tuple(failures),
    )


def _short(text: str) -> str:
    line = " ".join(text[: _LONGEST_TEXT * 2].split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[: _LONGEST_TEXT - 3]}..."


def records(file: Path, tag: str) -> Iterator[Record]:
    """The outermost elements that have a tag."""
    record, depth, filling = None, 0, ""
    for kind, level, value, attributes in events(file):
        if record is None:
            if kind == "start" and value == tag:
                record, depth, filling = Record(attributes, {}), level, ""
        elif kind == "text":
            if filling:
                text = (record.inner[filling] + value).lstrip()
                record.inner[filling] = text[: _LONGEST_TEXT * 2]
        elif kind == "start" and value not in record.inner and len(record.inner) < _MOST_KINDS:
            record.inner[value] = attributes.get("message", "")[: _LONGEST_TEXT * 2]
            filling = "" if record.inner[value] else value
        elif level == depth:
            yield record
            record = None
        else:
            filling = ""


def events(file: Path) -> Iterator[Event]:
    reader = _Reader()
    try:
        with file.open("rb") as stream:
            while chunk := stream.read(_CHUNK):
                yield from reader.feed(chunk)
        yield from reader.feed(b"")
    except (expat.ExpatError, ValueError, LookupError, OSError) as error:
        raise UnreadableReportError(f"cannot read {file}: {error}") from error


class _Reader:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._depth = self._size = 0
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.StartDoctypeDeclHandler = self._doctype

    def feed(self, chunk: bytes) -> list[Event]:
        """An empty chunk is the end."""
        self._events = []
        self._size += len(chunk)
        self._parser.Parse(chunk, not chunk)
        if self._size - self._parser.CurrentByteIndex > _LONGEST_TAG:
            raise ValueError("a tag is too long")
        return self._events

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError("its elements are nested too deeply")
        self._events.append(Event("start", self._depth, tag, attributes))

    def _end(self, tag: str) -> None:
        self._events.append(Event("end", self._depth, tag))
        self._depth -= 1

    def _text(self, text: str) -> None:
        self._events.append(Event("text", self._depth, text))

    def _doctype(self, name: str, system: str | None, public: str | None, inline: bool) -> None:
        # Entities and default attributes multiply. A DTD that is only named is never fetched.
        if inline:
            raise ValueError("it has a DTD of its own, which could expand without limit")
