"""Replaces $KEY and ${KEY} in a build's fields, and notes what the caller has yet to supply."""

import re
from collections.abc import Callable, Iterable

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.cloudbuild import builtins, dynamic
from pipeyard.formats.cloudbuild.dynamic import Expansion
from pipeyard.formats.cloudbuild.keys import Keys
from pipeyard.formats.yamlfile import Text
from pipeyard.pipeline.model import Missing

REFERENCE = re.compile(r"\$(?:\$|([A-Z_][A-Z0-9_]*+)|\{([A-Z_][A-Z0-9_]*+)\})")
STAND_IN = Expansion("x")
"""Valid in any part of an image's name."""

Test = Callable[[str], object]


def _expand(text: Text, keys: Keys) -> Expansion:
    if "$" not in text:
        return Expansion(str(text))
    keys.budget.spend(text.at, work=text.count("$"), characters=len(text))
    pieces, done = [], 0
    for reference in REFERENCE.finditer(text):
        name = reference[1] or reference[2]
        value = keys.lookup(name) if name else Expansion("$")
        if value is None:
            raise _unknown(reference, text)
        keys.budget.spend(text.at, work=keys.budget.REFERENCE, characters=len(value.text))
        pieces += [Expansion(text[done : reference.start()]), value]
        done = reference.end()
    return dynamic.join([*pieces, Expansion(text[done:])])


def _unknown(reference: re.Match[str], text: Text) -> InvalidError:
    written = reference[0][:100]
    before = text[max(reference.start() - 30, 0) : reference.start()].rpartition("\n")[2]
    after = text[reference.end() : reference.end() + 30].partition("\n")[0]
    return InvalidError(
        f"{written} in '{(before + written + after).strip()}' is not a built-in substitution; "
        f"write ${written} to leave it to the shell, or use a key of your own, such as $_NAME",
        text.at,
    )


class Substitutions:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.wanted: set[str] = set()
        """Keys whose blank or default value turned out not to do."""
        self._first_use: dict[str, Location] = {}
        self._trials: dict[frozenset[str], Keys] = {}

    def expand(self, text: Text) -> Expansion:
        return self._use(_expand(text, self.keys), text.at)

    def text(self, text: Text | None) -> str:
        return self.expand(text).text if text else ""

    def valid(self, text: Text, test: Test, noun: str, remedy: str) -> Expansion:
        """Expand a field that must pass a test. It is not tested while it waits for a value."""
        value = self.want(text, test)
        if value.awaited or test(value.text):
            return value
        # A default such as gcr.io/PROJECT/app is a placeholder that the caller is to replace.
        names = {plain or braced for plain, braced in REFERENCE.findall(text)}
        defaults = frozenset(filter(self.keys.is_plain_default, names))
        if needed := self._fewest(defaults, text, test, value.awaited):
            return self._await(needed, value, text.at)
        source = f" (from {text[:200]!r})" if value.text != text else ""
        raise InvalidError(f"{value.text[:200]!r}{source} is not a valid {noun}; {remedy}", text.at)

    def want(self, text: Text, test: Test) -> Expansion:
        """Expand a field, and ask the caller for any blank keys that make it fail a test."""
        value = self.expand(text)
        if not value.blank or self._passes(text, test, value.awaited):
            return value
        needed = self._fewest(value.blank, text, test, value.awaited)
        if not needed and not value.awaited:
            # The stand-in cannot play every part, such as a digest.
            needed = value.blank
        return self._await(needed, value, text.at)

    def as_environment(self, commands: Iterable[str], at: Location) -> dict[str, str]:
        """What automapSubstitutions exports to a step that runs these commands."""
        text = "\n".join(commands)
        self.keys.budget.spend(at, characters=len(text))
        environment = {}
        for name in (*builtins.NAMES, *self.keys.definitions.values):
            value = self.keys.lookup(name) or Expansion("")
            if name in builtins.NAMES and value.awaited and not _mentions(text, name):
                continue
            environment[name] = self._use(value, at).text
        return environment

    @property
    def missing(self) -> tuple[Missing, ...]:
        uses = sorted((at, name) for name, at in self._first_use.items())
        return tuple(Missing(name, at) for at, name in uses)

    def _fewest(
        self, suspects: frozenset[str], text: Text, test: Test, awaited: frozenset[str]
    ) -> frozenset[str]:
        """The suspects that need new values for the field to pass; none if that would not help."""
        if not self._passes(text, test, awaited | suspects):
            return frozenset()
        # The user's own keys are let off first: an empty one is often an optional suffix.
        for name in sorted(suspects, reverse=True):
            if self._passes(text, test, awaited | (suspects - {name})):
                suspects -= {name}
        return suspects

    def _await(self, names: frozenset[str], value: Expansion, at: Location) -> Expansion:
        self.wanted |= names
        return self._use(value._replace(awaited=value.awaited | names), at)

    def _use(self, value: Expansion, at: Location) -> Expansion:
        self.keys.budget.spend(at, work=3 * len(value.awaited))
        for name in value.awaited:
            self._first_use[name] = min(at, self._first_use.get(name, at))
        return value

    def _passes(self, text: Text, test: Test, supplied: frozenset[str]) -> bool:
        if supplied not in self._trials:
            self._trials[supplied] = self.keys.overriding(dict.fromkeys(supplied, STAND_IN))
        return bool(test(_expand(text, self._trials[supplied]).text))


def _mentions(text: str, name: str) -> bool:
    """As a whole word, since a script may be in any language: $NAME, os.environ["NAME"]."""
    return bool(re.search(rf"{name}(?<!\w{name})\b", text))
