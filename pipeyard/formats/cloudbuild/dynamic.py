"""Dynamic substitutions: the bash-like ${...} forms inside the values of `substitutions`."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.cloudbuild import limits, patterns

MAX_NESTING = 10
OPENING = re.compile(r"\$[${]")
LANDMARK = re.compile(r"\\.|\$\{|[}/]", re.DOTALL)
NAME = re.compile(r"\$\{#?([A-Z_][A-Z0-9_]*)")
FORM = re.compile(
    r"(?P<length>#)?(?P<name>\w++)"
    r"(?:(?P<operator>:[-=]|[=:]|\^\^?|,,?|##?|%%?|/[/#%]?)(?P<operand>.*))?",
    re.DOTALL,
)
SLICE = re.compile(r" *(-?\d{1,9}) *(?:: *(-?\d{1,9}) *)?")
CASES: dict[str, Callable[[str], str]] = {
    "^": lambda text: text[:1].upper() + text[1:],
    "^^": str.upper,
    ",": lambda text: text[:1].lower() + text[1:],
    ",,": str.lower,
}


class Expansion(NamedTuple):
    """Text with its references replaced, and what it lacks."""

    text: str
    awaited: frozenset[str] = frozenset()
    """Keys that the caller has yet to supply. Their references are still in the text."""
    blank: frozenset[str] = frozenset()
    """Keys that nobody gave a value, and that were read as empty."""


def join(pieces: Iterable[Expansion]) -> Expansion:
    texts, awaited, blank = zip(Expansion(""), *pieces, strict=True)
    return Expansion("".join(texts), frozenset().union(*awaited), frozenset().union(*blank))


Lookup = Callable[[str, bool], Expansion | None]
"""Takes a key and whether a default follows it. Gives None for a name that cannot be a key."""


class _NotAFormError(Exception):
    pass


def _find(text: str, wanted: str, start: int = 0) -> int | None:
    """The first `wanted` that is neither escaped nor inside a nested ${...}."""
    depth = 0
    for landmark in LANDMARK.finditer(text, start):
        if landmark[0] == wanted and not depth:
            return landmark.start()
        depth += {"${": 1, "}": -1}.get(landmark[0], 0)
    return None


def _slice(text: str, operand: str) -> str:
    if not (numbers := SLICE.fullmatch(operand)):
        raise _NotAFormError
    start = int(numbers[1])
    rest = text[start:] if start >= -len(text) else ""
    return rest[: int(numbers[2])] if numbers[2] else rest


class Evaluator(NamedTuple):
    """Expands one value."""

    key: str
    at: Location
    lookup: Lookup
    budget: limits.Budget
    strict: bool
    """The file asks for dynamic values. If not, gcloud would pass on any text, so we do too."""

    def expand(self, text: str, depth: int = 0) -> Expansion:
        if depth > MAX_NESTING:
            raise InvalidError(
                f"{self.key} nests ${{...}} over {MAX_NESTING} deep; give the parts keys", self.at
            )
        pieces, done, position = [], 0, 0
        while opening := OPENING.search(text, position):
            self.budget.spend(self.at, work=self.budget.REFERENCE)
            position = opening.end()
            if opening[0] == "$$":
                continue
            closing = _find(text, "}", position)
            position = len(text) if closing is None else closing + 1
            written = text[opening.start() : position]
            self.budget.spend(self.at, work=3 * len(written))
            pieces += [Expansion(text[done : opening.start()]), self._form(written, depth)]
            done = position
        whole = join([*pieces, Expansion(text[done:])])
        if len(whole.text) > limits.VALUE_BYTES and not whole.awaited:
            limits.check_length(whole.text, limits.VALUE_BYTES, f"{self.key}, expanded,", self.at)
        return whole._replace(text=whole.text[: limits.VALUE_BYTES])

    def _form(self, written: str, depth: int) -> Expansion:
        try:
            found = self._evaluate(written, depth)
        except _NotAFormError:
            if not self.strict:
                return Expansion(written)
            raise InvalidError(
                f"cannot expand '{written[:60]}' in {self.key}; name a built-in or a _KEY, "
                "in a form such as ${_KEY}, ${_KEY:-default}, ${_KEY:0:7} or ${_KEY//a/b}",
                self.at,
            ) from None
        self.budget.spend(self.at, characters=len(found.text))
        return found

    def _evaluate(self, written: str, depth: int) -> Expansion:
        form = FORM.fullmatch(written[2:-1]) if written.endswith("}") else None
        if not form or (form["length"] and form["operator"]):
            raise _NotAFormError
        operator, operand = form["operator"], form["operand"]
        has_default = operator in (":-", ":=", "=")
        if (value := self.lookup(form["name"], has_default)) is None:
            raise _NotAFormError
        if has_default:
            return value if value.text else self.expand(operand, depth + 1)
        if form["length"]:
            result = value._replace(text=str(len(value.text)))
        elif operator:
            result = self._operate(value, operator, operand, depth + 1)
        else:
            return value
        return result._replace(text=written) if result.awaited else result

    def _operate(self, value: Expansion, operator: str, operand: str, depth: int) -> Expansion:
        if operator in CASES:
            if operand:
                raise _NotAFormError
            return value._replace(text=CASES[operator](value.text))
        slash = _find(operand, "/") if operator[0] == "/" else None
        first = self.expand(operand[:slash], depth)
        after = "" if slash is None else operand[slash + 1 :]
        second = self.expand(re.sub(r"\\([/\\}])", r"\1", after), depth)
        whole = join([value, first, second])
        if whole.awaited:
            return whole
        if operator == ":":
            return whole._replace(text=_slice(value.text, first.text))
        return whole._replace(text=self._match(value.text, operator, first.text, second.text))

    def _match(self, text: str, operator: str, pattern: str, replacement: str) -> str:
        parts = patterns.split(pattern)
        variety = sum(map(len, set(parts)))
        self.budget.spend(self.at, work=(len(text) + 20) * (variety + 10) + 20 * len(pattern))
        matcher = patterns.Matcher(parts, text)
        if operator in ("#", "##", "/#"):
            return matcher.replace_prefix(replacement, longest=operator != "#")
        if operator in ("%", "%%", "/%"):
            return matcher.replace_suffix(replacement, longest=operator != "%")
        return matcher.replace(replacement, every=operator == "//")
