"""Versions, and the ranges of them that tool tasks ask for, which are npm's."""

import re
from typing import NamedTuple

from pipeyard.errors import JobFailedError

_Numbers = tuple[int, ...]
_VERSION = re.compile(r"(\d{1,9}(?:\.\d{1,9})*)(?:[-.]?([a-zA-Z][\w.]*))?")
_CONDITION = re.compile(
    r"(?P<sign>[<>]=?|[=^~]|)v?(?P<numbers>(?:\d{1,9}|[x*])(?:\.(?:\d{1,9}|[x*]))*)"
    r"(?:-?(?P<preview>[a-z][\w.]*))?"
)


class Version(NamedTuple):
    """In order of age."""

    numbers: _Numbers
    released: bool
    preview: str
    text: str

    @classmethod
    def parse(cls, text: str) -> "Version | None":
        if not (parts := _VERSION.search(text)):
            return None
        numbers = (*map(int, parts[1].split(".")), 0, 0)[:3]
        return cls(numbers, not parts[2], (parts[2] or "").replace(".", "").lower(), parts[0])


class _Condition(NamedTuple):
    sign: str
    numbers: _Numbers
    """Up to the first wildcard."""
    preview: str

    def holds(self, version: Version) -> bool:
        wanted = self.numbers
        have = version.numbers[: len(wanted)]
        if self.sign in ("^", "~"):
            first = next((at for at, number in enumerate(wanted) if number), len(wanted))
            fixed = 2 if self.sign == "~" else first + 1
            return have >= wanted and have[:fixed] == wanted[:fixed]
        if self.sign in ("", "="):
            return have == wanted and self.preview in ("", "dev", version.preview)
        return ("<" if have < wanted else ">" if have > wanted else "=") in self.sign


class Spec:
    """Such as 3.12, 20.x, ^18.2, ">=3.9 <3.13", "16 - 20" or "18 || 20"."""

    def __init__(self, text: str, *, previews: bool = False) -> None:
        self.text = text
        self._previews = previews
        tidy = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", text.lower())
        tidy = re.sub(r"([<>=^~])\s+", r"\1", tidy)
        self._choices = [[self._parse(word) for word in part.split()] for part in tidy.split("||")]

    def allows(self, version: Version) -> bool:
        return any(
            all(condition.holds(version) for condition in choice)
            and (version.released or self._previews or any(each.preview for each in choice))
            for choice in self._choices
        )

    def _parse(self, word: str) -> _Condition:
        if not (parts := _CONDITION.fullmatch(word)):
            raise JobFailedError(f"'{self.text}' is not a version, or a range such as 3.x or >=18")
        numbers = re.findall(r"\d+", re.split(r"[x*]", parts["numbers"])[0])[:3]
        preview = (parts["preview"] or "").replace(".", "")
        return _Condition(parts["sign"], tuple(map(int, numbers)), preview)
