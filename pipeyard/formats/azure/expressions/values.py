"""The types of the expression language, and the conversions between them."""

import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from datetime import datetime
from typing import Any, TypeVar

V = TypeVar("V")

# Azure's numbers are .NET decimals, which hold 29 digits.
MAX_DIGITS = 29
NUMBER = re.compile(r"[-+]?(?:[0-9][0-9,]*(?:\.[0-9]*)?|\.[0-9]+)")
VERSION = re.compile(r"[0-9]{1,10}(?:\.[0-9]{1,10}){1,3}")


class ExpressionError(Exception):
    """An expression is wrong. The caller knows where it was written, and says so."""


class Version(tuple[int, ...]):
    """Two to four whole numbers. 1.2 comes before 1.2.0, as in .NET."""

    def __str__(self) -> str:
        return ".".join(map(str, self))


class Caseless(MutableMapping[str, V]):
    """A mapping that ignores the case of keys, and keeps their first spelling and order."""

    def __init__(self, entries: Mapping[str, V] | Iterable[tuple[str, V]] = (), /, **more: V):
        self._entries: dict[str, tuple[str, V]] = {}
        if isinstance(entries, Caseless):
            self._entries.update(entries._entries)
        elif entries:
            self.update(entries)
        if more:
            self.update(more)

    def __getitem__(self, key: str) -> V:
        return self._entries[key.lower()][1]

    def __setitem__(self, key: str, value: V) -> None:
        folded = key.lower()
        known = self._entries.get(folded)
        self._entries[folded] = (known[0] if known else key, value)

    def __delitem__(self, key: str) -> None:
        del self._entries[key.lower()]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key.lower() in self._entries

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Caseless({dict(self._entries.values())!r})"

    def copy(self) -> "Caseless[V]":
        return Caseless(self)


def is_true(value: Any) -> bool:
    """Only Null, False, 0 and '' are false: 'false' and an empty list are true."""
    return bool(value) if value is None or isinstance(value, str | int | float) else True


def to_text(value: Any) -> str:
    """A value as Azure prints it. Raises ExpressionError for a list or a mapping."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return _float_text(value)
    if isinstance(value, int | Version):
        return str(value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    raise ExpressionError(
        f"{describe(value)} cannot be used as text; pick one member, or use join or convertToJson"
    )


def _float_text(value: float) -> str:
    text = repr(value)
    if "e" in text:
        from decimal import Decimal

        return format(Decimal(text), "f")
    return text.removesuffix(".0")


def to_number(value: Any) -> int | float | None:
    """None if the value is no number."""
    if value is None:
        return 0
    if isinstance(value, int | float):
        return value + 0
    if not isinstance(value, str):
        return None
    if not value:
        return 0
    text = value.strip()
    if len(text) > 4 * MAX_DIGITS or not NUMBER.fullmatch(text):
        return None
    whole, _, fraction = text.replace(",", "").partition(".")
    if len(whole.lstrip("+-0")) > MAX_DIGITS:
        return None
    if fraction.strip("0"):
        return float(f"{whole}.{fraction}")
    return int(whole) if whole.strip("+-") else 0


def to_version(value: Any) -> Version | None:
    """None if the value is no version."""
    if isinstance(value, Version):
        return value
    if isinstance(value, str | float) and VERSION.fullmatch(text := to_text(value).strip()):
        return Version(map(int, text.split(".")))
    return None


def describe(value: Any) -> str:
    """A value as an error names it."""
    if isinstance(value, list):
        return "a list"
    if isinstance(value, Mapping):
        return "a mapping"
    return "an empty value" if value is None or value == "" else f"'{to_text(value)[:60]}'"


def equal(left: Any, right: Any) -> bool:
    """Converts the right value to the type of the left one; if it cannot, they differ."""
    if isinstance(left, str):
        if not isinstance(right, str) and isinstance(right, list | Mapping):
            return False
        return left.upper() == to_text(right).upper()
    if left is None:
        return right is None or right == ""
    if isinstance(left, bool):
        return left == is_true(right)
    if isinstance(left, int | float):
        return left == to_number(right)
    if isinstance(left, Version | datetime):
        return bool(left == (to_version(right) if isinstance(left, Version) else right))
    return left is right


def ordered(left: Any, right: Any) -> tuple[Any, Any]:
    """Both values in the type of the left one, ready for < and >."""
    if isinstance(left, str | datetime):
        return to_text(left).upper(), to_text(right).upper()
    if isinstance(left, bool):
        return left, is_true(right)
    noun, convert = ("version", to_version) if isinstance(left, Version) else ("number", to_number)
    pair = convert(left), convert(right)
    if None in pair:
        culprit = describe(left if pair[0] is None else right)
        raise ExpressionError(f"{culprit} is not a {noun}; compare values of one type")
    return pair
