"""Azure's match patterns: a glob on each line, where the last line to match a path decides.

https://learn.microsoft.com/azure/devops/pipelines/tasks/file-matching-patterns
"""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.trees import follow

_Part = str | re.Pattern[str] | None
"""Between two slashes: a plain name, a glob, or None for **."""

_TOKEN = re.compile(r"\\.|\[[!^]?+.[^\]]*\]|[?*+@!]\(|\*+(?!\()|.", re.DOTALL)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 1000


class _Rule(NamedTuple):
    include: bool
    parts: Sequence[_Part]


class Patterns:
    """Most tasks let wildcards match dot files and take braces as text, so that is the default."""

    def __init__(
        self, lines: Iterable[str], top: Path = Path("/"), *, dot: bool = True, braces: bool = False
    ) -> None:
        self._top = top
        self._dot = dot
        self._rules = []
        for line in map(str.strip, lines):
            pattern = line.lstrip("!")
            include = (len(line) - len(pattern)) % 2 == 0
            if pattern and not line.startswith("#"):
                for glob in _alternatives(pattern) if braces else [pattern]:
                    self._rules.append(_Rule(include, self._parse(glob.strip())))

    def match(self, path: str | Path) -> bool:
        """A relative path, like a relative pattern, starts from the top."""
        names = (self._top / path).parts[1:]
        rules = reversed(self._rules)
        return next((rule.include for rule in rules if self._fits(rule.parts, names)), False)

    def files(self) -> list[Path]:
        """What matches on disk, other than folders. Links are followed."""
        starts = {_start(rule.parts) for rule in self._rules if rule.include}
        found: set[Path] = set()
        for start, depth in starts:
            if start.is_dir():
                found.update(start / path for path in follow(start, depth))
            elif os.path.lexists(start):
                found.add(start)
        return sorted(path for path in found if self.match(path) and not path.is_dir())

    def _parse(self, glob: str) -> list[_Part]:
        # The top's own name is never a pattern, even where a macro has written it out.
        glob = glob.removeprefix(f"{self._top}/")
        parts: list[_Part] = [] if glob.startswith("/") else list(self._top.parts[1:])
        for name in glob.split("/"):
            if name == "..":
                del parts[-1:]
            elif name not in ("", "."):
                parts.append(_part(name, self._dot))
        # On Azure, a final slash matches nothing, as the paths that are tried never have one.
        return [*parts, ""] if glob.endswith("/") else parts

    def _fits(self, parts: Sequence[_Part], names: Sequence[str]) -> bool:
        """Keeps the set of how many names are used up, so many ** cost no backtracking."""
        used = {0}
        for number, part in enumerate(parts, 1):
            if part is None:
                first = 1 if number == len(parts) else 0
                used = {end for start in used for end in self._reach(names, start)[first:]}
            else:
                used = {at + 1 for at in used if at < len(names) and _is(part, names[at])}
            if not used:
                return False
        return len(names) in used

    def _reach(self, names: Sequence[str], start: int) -> range:
        end = start
        while end < len(names) and (self._dot or not names[end].startswith(".")):
            end += 1
        return range(start, end + 1)


def _is(part: str | re.Pattern[str], name: str) -> bool:
    return part == name if isinstance(part, str) else bool(part.fullmatch(name))


def _start(parts: Sequence[_Part]) -> tuple[Path, int | None]:
    """Where to search from, and how deep."""
    start = Path("/")
    for number, part in enumerate(parts):
        if not isinstance(part, str):
            return start, None if None in parts else len(parts) - number
        start /= part
    return start, 0


def _alternatives(pattern: str) -> list[str]:
    done: list[str] = []
    waiting = [pattern]
    while waiting:
        if len(done) + len(waiting) > _MOST_ALTERNATIVES:
            raise JobFailedError(f"the pattern '{pattern}' has too many alternatives")
        text = waiting.pop()
        if group := _BRACES.search(text):
            before, after = text[: group.start()], text[group.end() :]
            waiting += [before + choice + after for choice in group[1].split(",")]
        else:
            done.append(text)
    return done


def _part(glob: str, dot: bool) -> _Part:
    if glob == "**":
        return None
    if not re.search(r"[*?[\\]|[+@!]\(", glob):
        return glob
    visible = "" if dot or glob.startswith(".") else r"(?!\.)"
    try:
        return re.compile(visible + _translate(iter(_TOKEN.findall(glob))), re.DOTALL)
    except (re.error, RecursionError) as error:
        raise JobFailedError(f"'{glob}' is not a valid pattern") from error


def _translate(tokens: Iterator[str], *, inside: bool = False) -> str:
    """fnmatch lacks the groups ?(a|b), *(a|b), +(a|b), @(a|b) and !(a|b)."""
    regex = ""
    for token in tokens:
        if inside and token == ")":
            return regex
        if inside and token == "|":
            regex += "|"
        elif token == "!(":
            group = _translate(tokens, inside=True)
            rest = _translate(tokens, inside=inside)
            return rf"{regex}(?!(?:{group})(?:{rest})\Z).*{rest}"
        elif token.startswith("\\"):
            regex += re.escape(token[-1])
        elif token[1:] == "(":
            regex += f"(?:{_translate(tokens, inside=True)}){token[0].strip('@')}"
        else:
            regex += fnmatch.translate(re.sub(r"^\[\^", "[!", token))[:-2]
    if inside:
        raise re.error("a group is not closed")
    return regex
