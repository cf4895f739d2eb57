"""Azure's built-in tasks. Checking a file imports this, so a task loads only when it is wanted."""

import importlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipeyard.formats.azure.tasks.context import TaskContext


class _Task(NamedTuple):
    name: str
    majors: tuple[int, ...]
    module: str
    function: str


_TASKS = (
    _Task("Bash", (3,), "scripts", "bash"),
    _Task("CmdLine", (2,), "scripts", "command_line"),
    _Task("PowerShell", (2,), "scripts", "powershell"),
)
_REFERENCE = re.compile(r"(?P<name>[^@]+)@(?P<major>[0-9]{1,6})(\.[0-9]+){0,2}")


def find(reference: str) -> Callable[[TaskContext], None] | None:
    """The task that Name@major or Name@major.minor.patch means."""
    task = _look_up(reference)
    if task is None:
        return None
    module = importlib.import_module(f"{__name__}.{task.module}")
    function: Callable[[TaskContext], None] = getattr(module, task.function)
    return function


def problem(reference: str, inputs: Mapping[str, str]) -> str | None:
    """What is not supported about a step. Values that still hold macros are not judged."""
    if _look_up(reference) is None:
        return f"the task {reference}"
    return None


def _look_up(reference: str) -> _Task | None:
    if parts := _REFERENCE.fullmatch(reference.strip()):
        for task in _TASKS:
            if task.name.lower() == parts["name"].lower() and int(parts["major"]) in task.majors:
                return task
    return None
