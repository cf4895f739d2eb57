"""Reading a task's inputs. Each reader takes a name as Azure spells it, and then its aliases."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext


def given(inputs: Mapping[str, str], *names: str, default: str = "") -> str:
    return next((inputs[name.lower()] for name in names if inputs.get(name.lower())), default)


class Inputs:
    def __init__(self, context: TaskContext) -> None:
        self._context = context

    def text(self, *names: str, default: str = "") -> str:
        return given(self._context.inputs, *names, default=default)

    def required(self, *names: str) -> str:
        if value := self.text(*names):
            return value
        raise JobFailedError(f"the input {names[0]} is required")

    def flag(self, *names: str, default: bool = False) -> bool:
        return self.text(*names, default=str(default)).lower() == "true"

    def lines(self, *names: str, default: str = "") -> list[str]:
        lines = self.text(*names, default=default).splitlines()
        return [line.strip() for line in lines if line.strip()]

    def choice(self, name: str, choices: Sequence[str], default: str) -> str:
        value = self.text(name, default=default)
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise JobFailedError(f"{name} is '{value}', but must be one of {', '.join(choices)}")

    def path(self, *names: str, default: str = "") -> Path:
        return self.rooted(self.text(*names, default=default))

    def existing(self, *names: str, default: str = "") -> Path:
        path = self.path(*names, default=default)
        if not path.exists():
            raise JobFailedError(f"{names[0]}: there is no file or folder {path}")
        return path

    def folder(self, *names: str, default: str = "") -> Path:
        """One that must exist."""
        folder = self.path(*names, default=default)
        if not folder.is_dir():
            raise JobFailedError(f"{names[0]}: there is no folder {folder}")
        return folder

    def rooted(self, path: str) -> Path:
        """Relative paths, and the empty one, start from the default working directory."""
        top = self._context.variable("System.DefaultWorkingDirectory")
        path = os.path.normpath(os.path.join(top, path.strip('"')))
        # normpath keeps two leading slashes, which "$(Empty)/$(Absolute)" gives.
        return Path(path[1:] if path.startswith("//") else path)
