"""Shell patterns, for ${v#p}, ${v%p} and ${v/p/r}.

A regular expression can take years over `*a*a*a*b`. Here a set of positions in the text is one
integer, and each part of the pattern moves the whole set at once.
"""

import re

# A set's length is bounded so that a run of unclosed brackets is not scanned over and over.
PART = re.compile(r"\*+|\[[\^!]?+\]?+(?:\\.|[^\]\\]){0,100}+\]|\\.|.", re.DOTALL)
SET_MEMBER = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)


def split(pattern: str) -> list[str]:
    return ["*" if part[0] == "*" else part for part in PART.findall(pattern)]


def _positions(part: str, text: str) -> int:
    """Bit N is set if the part matches the text's character N."""
    if part == "?":
        return (1 << len(text)) - 1
    if part[0] == "[" and len(part) > 1:
        negated = part[1] in "^!"
        ranges = [(low, high or low) for low, high in SET_MEMBER.findall(part[1 + negated : -1])]
        wanted = {c for c in set(text) if any(low <= c <= high for low, high in ranges) != negated}
    else:
        wanted = {part[-1]}
    return int("0" + "".join(["1" if c in wanted else "0" for c in reversed(text)]), 2)


def _lowest(positions: int) -> int:
    return (positions & -positions).bit_length() - 1


def _highest(positions: int) -> int:
    return positions.bit_length() - 1


class Matcher:
    """One pattern against one text."""

    def __init__(self, parts: list[str], text: str) -> None:
        self._parts = parts
        self._text = text
        self._masks = {part: _positions(part, text) for part in set(parts) - {"*"}}
        self._everywhere = (2 << len(text)) - 1

    def replace_prefix(self, replacement: str, *, longest: bool) -> str:
        if not (ends := self._ends(0)):
            return self._text
        return replacement + self._text[_highest(ends) if longest else _lowest(ends) :]

    def replace_suffix(self, replacement: str, *, longest: bool) -> str:
        if not (starts := self._starts(1 << len(self._text))):
            return self._text
        return self._text[: _lowest(starts) if longest else _highest(starts)] + replacement

    def replace(self, replacement: str, *, every: bool) -> str:
        starts = self._starts(self._everywhere) if self._parts else 0
        pieces, done = [], 0
        while starts:
            start = _lowest(starts)
            pieces += [self._text[done:start], replacement]
            done = _highest(self._ends(start))
            starts = starts >> done << done if every and done < len(self._text) else 0
        return "".join(pieces) + self._text[done:]

    def _ends(self, start: int) -> int:
        """Where a match from `start` can end."""
        here = 1 << start
        for part in self._parts:
            if part == "*":
                here = self._everywhere & -(here & -here)
            else:
                here = (here & self._masks[part]) << 1
        return here

    def _starts(self, ends: int) -> int:
        """Where a match that stops at one of `ends` can start."""
        here = ends
        for part in reversed(self._parts):
            here = (1 << here.bit_length()) - 1 if part == "*" else here >> 1 & self._masks[part]
        return here
