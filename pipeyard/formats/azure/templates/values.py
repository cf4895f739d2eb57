"""Expanded values: what expressions work on, with the places where they were written.

A value is Text, a number, a boolean, a Version, None, Items or Members. Values are shared between
every place that uses them, so none is changed once it is built.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.azure.expressions import to_text
from pipeyard.formats.azure.expressions.values import describe
from pipeyard.formats.azure.templates import limits
from pipeyard.formats.yamlfile import MAX_DEPTH, Node, Text


class Items(list[Any]):
    def __init__(self, items: Iterable[Any], at: Location) -> None:
        super().__init__(items)
        self.at = at


class Members(dict[Any, Any]):
    """Its keys are Text."""

    def __init__(self, members: Iterable[tuple[Text, Any]], at: Location) -> None:
        super().__init__(members)
        self.at = at

    def key(self, name: str) -> Text:
        """A key that it has, as it was written."""
        found: Text = next(key for key in self if key == name)
        return found


def is_empty(value: Any) -> bool:
    return value is None or value == ""


def place_of(value: Any, fallback: Location) -> Location:
    return getattr(value, "at", fallback)


def wrong_shape(value: Any, name: str, expected: str, at: Location) -> InvalidError:
    return InvalidError(f"{name} must be {expected}, not {describe(value)}", place_of(value, at))


def as_text(value: Any, name: str, at: Location) -> Text:
    if type(value) is Text:
        return value
    if isinstance(value, list | dict):
        raise InvalidError(f"{name} must be text, not {describe(value)}", at)
    return Text.placed(to_text(value), place_of(value, at))


def placed(value: Any, at: Location, budget: limits.Budget) -> Any:
    """An expression's result, in which whatever the expression made is placed at it."""
    if isinstance(value, Text | Items | Members):
        return value
    if isinstance(value, str):
        return Text.placed(value, at)
    if not isinstance(value, list | Mapping):
        return value
    budget.spend(limits.VALUE * len(value), at)
    if isinstance(value, list):
        return Items((placed(item, at, budget) for item in value), at)
    return Members(((Text.placed(k, at), placed(v, at, budget)) for k, v in value.items()), at)


def with_scalars(
    value: Any, convert: Callable[[Any, Location], Any], at: Location, budget: limits.Budget
) -> Any:
    """The value with every scalar converted. Parts that do not change are shared, not copied."""
    if not isinstance(value, Items | Members):
        return convert(value, at)
    budget.spend(limits.VALUE * (len(value) + 2), value.at)
    if isinstance(value, Items):
        new = [with_scalars(item, convert, value.at, budget) for item in value]
        return value if all(map(operator.is_, new, value)) else Items(new, value.at)
    new = [with_scalars(item, convert, key.at, budget) for key, item in value.items()]
    if all(map(operator.is_, new, value.values())):
        return value
    return Members(zip(value, new, strict=True), value.at)


def from_node(node: Node) -> Any:
    """A tree as a value, with any ${{ }} in it left as text."""
    if isinstance(node.value, dict):
        members = ((Text.placed(key, key.at), from_node(item)) for key, item in node.value.items())
        return Members(members, node.at)
    if isinstance(node.value, list):
        return Items(map(from_node, node.value), node.at)
    return Text.placed("", node.at) if node.value is None else node.value


def to_node(value: Any, at: Location, budget: limits.Budget, depth: int = 0) -> Node:
    if not isinstance(value, Items | Members):
        text = as_text(value, "a value", at)
        budget.spend(len(text), text.at)
        return Node(text or None, text.at)
    if depth > MAX_DEPTH:
        raise InvalidError(f"values are nested over {MAX_DEPTH} deep; flatten them", value.at)
    budget.spend(limits.VALUE * (len(value) + 1), value.at)
    if isinstance(value, Items):
        return Node([to_node(item, value.at, budget, depth + 1) for item in value], value.at)
    budget.spend(sum(map(len, value)), value.at)
    members = {key: to_node(item, key.at, budget, depth + 1) for key, item in value.items()}
    return Node(members, value.at)
