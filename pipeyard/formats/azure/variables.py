"""Variables: their three syntaxes, and what of them a step's environment gets."""

import contextlib
import datetime
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pipeyard.formats.azure.expressions import Caseless, ExpressionError, evaluate, to_text
from pipeyard.formats.azure.specs import Definition, RunSpec

MACRO = re.compile(r"\$\(([^()]*)\)")
RUN_TIME = re.compile(r"\s*\$\[(.*)\]\s*", re.DOTALL)
MAX_DEPTH = 50
MAX_LENGTH = 4_000_000
CONTEXTS = ("variables", "dependencies", "stageDependencies", "pipeline", "resources")
TRUE_WORDS = ("true", "y", "yes", "on")
FALSE_WORDS = ("false", "n", "no", "off")


def run_time_expression(text: str) -> str | None:
    """`$[ ]` counts only as a whole value."""
    found = RUN_TIME.fullmatch(text)
    return found[1] if found else None


class Variables(Mapping[str, str]):
    """Reading one gives it with the macros in it expanded, as they stand at that moment."""

    def __init__(self, run: RunSpec, contexts: Mapping[str, Any] | None = None) -> None:
        self._values: Caseless[str] = Caseless({**run.given, **run.predefined})
        self._readonly = {name.lower() for name in run.predefined if name != "Build.BuildNumber"}
        self._expanded: dict[str, str] = {}
        self._evaluated: set[str] = set()
        self.counter: Callable[[str, int], int] = lambda prefix, _: _known_counter(run, prefix)
        self.contexts = {
            "dependencies": {},
            "stageDependencies": {},
            "pipeline": Caseless(
                startTime=datetime.datetime.fromtimestamp(run.started, datetime.UTC)
            ),
            "resources": Caseless(
                repositories=Caseless(
                    {alias: Caseless(about) for alias, about in run.repositories.items()}
                )
            ),
            **(contexts or {}),
            "variables": self,
        }

    def define(
        self, definitions: Iterable[Definition], secret: Callable[[str], str | None] = lambda _: ""
    ) -> None:
        """In order, so that an expression sees the definitions above it."""
        for definition in definitions:
            value = (
                secret(definition.name) or ""
                if definition.secret
                else self.evaluated(definition.value)
            )
            self.set(definition.name, value, readonly=definition.readonly)
            if run_time_expression(definition.value) is not None:
                self._evaluated.add(definition.name.lower())

    def define_what_is_known(self, definitions: Iterable[Definition]) -> None:
        """Before the run. An expression that fails is met again when its job is decided."""
        for definition in definitions:
            with contextlib.suppress(ExpressionError):
                self.define([definition])

    def set(self, name: str, value: str, *, readonly: bool = False) -> None:
        self._values[name] = value
        self._expanded.clear()
        if readonly:
            self._readonly.add(name.lower())

    def is_readonly(self, name: str) -> bool:
        return name.lower() in self._readonly

    def is_derived(self, name: str) -> bool:
        """Whether its value may have come from another variable or job."""
        return name.lower() in self._evaluated or "$(" in self._values[name]

    def evaluated(self, text: str) -> str:
        if (expression := run_time_expression(text)) is None:
            return text
        functions = {
            "counter": lambda prefix="", seed=0: self.counter(to_text(prefix), _whole(seed))
        }
        return to_text(evaluate(expression, self.contexts, functions))

    def expand(self, text: str, environment: Mapping[str, str] | None = None) -> str:
        """A name that is not known is left alone, so that a shell's `$(pwd)` survives."""
        return self._substitute(text, (), environment or {})

    def resolve(self, text: str) -> str:
        """A job's own setting, which may be an expression or hold macros."""
        return self.expand(self.evaluated(text)).strip()

    def is_true(self, text: str) -> bool:
        return self.resolve(text).lower() in TRUE_WORDS

    def number(self, text: str, what: str, default: float) -> float:
        try:
            value = float(self.resolve(text) or default)
        except ValueError:
            value = -1
        if not 0 <= value < 1e7:
            raise ExpressionError(f"{what} must be a number, not '{self.resolve(text)}'")
        return value

    def __getitem__(self, name: str) -> str:
        return self._value(name, ())

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _value(self, name: str, path: tuple[str, ...]) -> str:
        key = name.lower()
        if key not in self._expanded:
            self._expanded[key] = self._substitute(self._values[name], (*path, key), {})
        return self._expanded[key]

    def _substitute(self, text: str, path: tuple[str, ...], environment: Mapping[str, str]) -> str:
        length = len(text)

        def replacement(found: re.Match[str]) -> str:
            nonlocal length
            name = found[1]
            if name not in self._values or name.lower() in path or len(path) > MAX_DEPTH:
                return environment.get(name, found[0])
            value = self._value(name, path)
            length += len(value)
            if length > MAX_LENGTH:
                raise ExpressionError(f"$({name}) expands past {MAX_LENGTH:,} characters")
            return value

        return MACRO.sub(replacement, text) if "$(" in text else text


def environment_name(name: str) -> str:
    return name.upper().replace(".", "_").replace(" ", "_")


def _whole(seed: Any) -> int:
    try:
        return int(to_text(seed) or 0)
    except ValueError:
        raise ExpressionError(f"a counter's seed must be a whole number, not '{seed}'") from None


def _known_counter(run: RunSpec, prefix: str) -> int:
    if prefix not in run.counters:
        raise ExpressionError(f"the prefix '{prefix}' of a counter must be known before the run")
    return run.counters[prefix]
