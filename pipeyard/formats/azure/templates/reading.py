"""YAML by Azure's rules: no anchors, and a key that holds ${{ }} may be repeated."""

import re
from typing import Any

from pipeyard.errors import InvalidError, Location
from pipeyard.formats import yamlfile
from pipeyard.formats.azure.templates import limits
from pipeyard.formats.yamlfile import Node, Text

TYPED = re.compile(r"true|True|TRUE|false|False|FALSE|[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)")


class Unquoted(Text):
    """A number or a boolean as it was written. Only an object parameter gives it its type."""


class _ComputedKey(Text):
    """Equal only to itself, so that one mapping can hold the same directive twice."""

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other


def read(file: str, content: bytes, budget: limits.Budget) -> Node:
    budget.spend(len(content), Location(file))
    return yamlfile.compose(file, content, _Composer(file, content, budget))


class _Composer(yamlfile.Composer):
    def __init__(self, file: str, content: bytes, budget: limits.Budget) -> None:
        super().__init__(file, content)
        self._budget = budget

    def node(self, event: Any, depth: int) -> Node:
        if event.anchor:
            raise InvalidError(
                f"Azure Pipelines has no YAML anchors or aliases ('{event.anchor}'); "
                "use a template, or quote a value that starts with & or *",
                Location(self._file, event.start_mark.line + 1, event.start_mark.column + 1),
            )
        node = super().node(event, depth)
        self._budget.spend(limits.PARSED_VALUE, node.at)
        return node

    def scalar(self, event: Any, at: Location) -> Node:
        if event.implicit[0] and TYPED.fullmatch(event.value):
            return Node(Unquoted.placed(event.value, at), at)
        return super().scalar(event, at)

    def mapping(self, depth: int) -> dict[Text, Node]:
        entries: dict[Text, Node] = {}
        seen: dict[str, Text] = {}
        children = self.children(depth)
        for (key, at), value in zip(children, children, strict=True):
            if not isinstance(key, Text):
                raise InvalidError("a key must be text; put it in quotes", at)
            if "${{" in key:
                key = _ComputedKey.placed(key, at)
            else:
                claim(key, seen)
            entries[key] = value
        return entries


def claim(key: Text, seen: dict[str, Text]) -> None:
    """Note a mapping's key, and refuse one that it already has in any case."""
    folded = key.lower()
    if folded in seen:
        raise InvalidError(
            f"duplicate key '{key[:80]}' (first at {seen[folded].at}); remove or rename one", key.at
        )
    seen[folded] = key
