"""The built-in functions. Those that can multiply text check its size before they build it."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from pipeyard.formats.azure.expressions.dates import format_date
from pipeyard.formats.azure.expressions.values import (
    ExpressionError,
    Version,
    describe,
    equal,
    is_true,
    ordered,
    to_number,
    to_text,
)

# Each is far above any real pipeline, and low enough that refusing takes under a second.
MAX_TEXT = 10 * 1024 * 1024
MAX_ITEMS = 100_000
MAX_JSON_DEPTH = 100

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})(?::([^{}]{0,200}))?\}|[{}]")


class Function(NamedTuple):
    """A lazy function is given an iterator that evaluates each argument when it is asked for."""

    call: Callable[..., Any]
    least: int
    most: int | None
    lazy: bool = False


def limit(characters: int, items: int = 0) -> None:
    if characters > MAX_TEXT or items > MAX_ITEMS:
        raise ExpressionError(
            f"the expression builds over {MAX_TEXT >> 20} MB of text or {MAX_ITEMS:,} items; "
            "make its result smaller"
        )


def _is_in(arguments: Iterator[Any]) -> bool:
    left = next(arguments)
    return any(equal(left, right) for right in arguments)


def _coalesce(arguments: Iterator[Any]) -> Any:
    return next((value for value in arguments if value is not None and value != ""), None)


def _compare(left: Any, right: Any) -> int:
    left, right = ordered(left, right)
    return int(left > right) - int(left < right)


def _folded(value: Any) -> str:
    return to_text(value).upper()


def _contains_value(collection: Any, value: Any) -> bool:
    items = list(collection.values()) if isinstance(collection, Mapping) else collection
    if not isinstance(items, list):
        return False
    if isinstance(value, str):
        limit(len(value) * len(items) // 16)
    return any(equal(value, item) for item in items)


def _format(pattern: Any, *arguments: Any) -> str:
    text = to_text(pattern)
    size = len(text)
    limit(size, text.count("{") + text.count("}"))

    def fill(match: re.Match[str]) -> str:
        nonlocal size
        if match[0] in ("{{", "}}"):
            return match[0][0]
        if match[1] is None:
            raise ExpressionError(f"format has a stray '{match[0]}'; double it, or write {{0}}")
        if int(match[1]) >= len(arguments):
            raise ExpressionError(f"format has no argument for {match[0]}; add one")
        value = arguments[int(match[1])]
        if match[2] and not isinstance(value, datetime):
            raise ExpressionError(f"the pattern in {match[0]} is for dates only; remove it")
        filled = format_date(value, match[2]) if match[2] else to_text(value)
        size += len(filled) + 32 * len(match[2] or "")
        limit(size)
        return filled

    return PLACEHOLDER.sub(fill, text)


def _join(separator: Any, items: Any) -> str:
    if not isinstance(items, list):
        return "" if isinstance(items, Mapping) else to_text(items)
    parts = ["" if isinstance(item, list | Mapping) else to_text(item) for item in items]
    between = to_text(separator)
    limit(sum(map(len, parts)) + len(between) * len(parts))
    return between.join(parts)


def _split(value: Any, separator: Any) -> list[str]:
    text, between = to_text(value), to_text(separator)
    if not between:
        return [text]
    limit(0, text.count(between))
    return text.split(between)


def _replace(*arguments: Any) -> str:
    text, old, new = map(to_text, arguments)
    if not old:
        return text
    limit(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _substring(value: Any, *bounds: Any) -> str:
    text = to_text(value)
    numbers = [to_number(bound) for bound in bounds]
    whole = [int(number) for number in numbers if number is not None and number >= 0]
    if len(whole) < len(bounds):
        raise ExpressionError("substring takes a start and a length; give numbers from 0 up")
    return text[whole[0] : sum(whole) if len(whole) > 1 else None]


def _length(value: Any) -> int:
    if value is None:
        return 0
    if isinstance(value, str | list | Mapping):
        return len(value)
    raise ExpressionError(f"{describe(value)} has no length; give text, a list or a mapping")


def _to_json(value: Any) -> str:
    parts = []
    size = 0
    for part in _json_parts(value):
        parts.append(part)
        size += len(part)
        limit(size, len(parts))
    return "".join(parts)


def _json_parts(value: Any) -> Iterator[str]:
    """Written piece by piece, since a value that holds another many times can be vast."""
    stack: list[Any] = [(value, 0)]
    while stack:
        if isinstance(top := stack.pop(), str):
            yield top
            continue
        value, depth = top
        if not isinstance(value, list | Mapping):
            yield _json_scalar(value)
            continue
        if depth > MAX_JSON_DEPTH:
            raise ExpressionError(f"values are nested over {MAX_JSON_DEPTH} deep; flatten them")
        opening, closing = "[]" if isinstance(value, list) else "{}"
        indent = "\n" + "  " * depth
        stack.append(indent + closing if value else closing)
        members = [(None, item) for item in value] if isinstance(value, list) else [*value.items()]
        limit(0, len(stack) + len(members))
        for index, (key, item) in reversed(list(enumerate(members))):
            label = "" if key is None else f"{_json_scalar(key)}: "
            stack += [(item, depth + 1), f"{',' if index else ''}{indent}  {label}"]
        yield opening


def _json_scalar(value: Any) -> str:
    if isinstance(value, str | Version | datetime):
        return msgspec.json.encode(str(to_text(value))).decode()
    return "null" if value is None else to_text(value).lower()


FUNCTIONS = {
    "and": Function(lambda values: all(map(is_true, values)), 2, None, lazy=True),
    "or": Function(lambda values: any(map(is_true, values)), 2, None, lazy=True),
    "not": Function(lambda value: not is_true(value), 1, 1),
    "xor": Function(lambda left, right: is_true(left) != is_true(right), 2, 2),
    "eq": Function(equal, 2, 2),
    "ne": Function(lambda left, right: not equal(left, right), 2, 2),
    "lt": Function(lambda left, right: _compare(left, right) < 0, 2, 2),
    "le": Function(lambda left, right: _compare(left, right) <= 0, 2, 2),
    "gt": Function(lambda left, right: _compare(left, right) > 0, 2, 2),
    "ge": Function(lambda left, right: _compare(left, right) >= 0, 2, 2),
    "in": Function(_is_in, 2, None, lazy=True),
    "notIn": Function(lambda values: not _is_in(values), 2, None, lazy=True),
    "contains": Function(lambda text, part: _folded(part) in _folded(text), 2, 2),
    "containsValue": Function(_contains_value, 2, 2),
    "startsWith": Function(lambda text, part: _folded(text).startswith(_folded(part)), 2, 2),
    "endsWith": Function(lambda text, part: _folded(text).endswith(_folded(part)), 2, 2),
    "coalesce": Function(_coalesce, 2, None, lazy=True),
    "iif": Function(lambda test, yes, no: yes if is_true(test) else no, 3, 3),
    "format": Function(_format, 1, None),
    "join": Function(_join, 2, 2),
    "split": Function(_split, 2, 2),
    "replace": Function(_replace, 3, 3),
    "substring": Function(_substring, 2, 3),
    "lower": Function(lambda value: to_text(value).lower(), 1, 1),
    "upper": Function(_folded, 1, 1),
    "trim": Function(lambda value: to_text(value).strip(), 1, 1),
    "length": Function(_length, 1, 1),
    "convertToJson": Function(_to_json, 1, 1),
}
BUILT_IN = {name.lower(): function for name, function in FUNCTIONS.items()}

# The caller supplies always, canceled and counter, where they are allowed.
ARITY: dict[str, tuple[int, int | None]] = {"always": (0, 0), "canceled": (0, 0), "counter": (1, 2)}
ARITY |= {name: (function.least, function.most) for name, function in BUILT_IN.items()}
