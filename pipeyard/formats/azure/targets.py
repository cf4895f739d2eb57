"""A step's `target`: where it runs, and which logging commands it may give."""

from typing import Literal

from pipeyard.formats import sections
from pipeyard.formats.azure.definition import Section, text_of
from pipeyard.formats.azure.specs import Target
from pipeyard.formats.yamlfile import Node, Text


class _Written(Section, kw_only=True):
    container: Text | None = None
    commands: Literal["any", "restricted"] = "any"
    settable_variables: list[Text] | None = None


def read_target(node: Node | None) -> Target:
    if node is None or not isinstance(node.value, dict):
        return Target(container=str(text_of(node, "'target'")))
    written = sections.read(node, _Written, "a step's target")
    names = written.settable_variables
    return Target(
        container=str(written.container or ""),
        is_restricted=written.commands == "restricted",
        settable=("*",) if names is None else tuple(str(n).lower() for n in names if n != "none"),
    )
