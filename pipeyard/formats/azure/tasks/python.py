"""UsePythonVersion."""

import re
import shlex
from functools import partial
from pathlib import Path

from pipeyard.formats.azure.tasks import installs
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.versions import Spec

# Valid in Python 2 as well.
_DESCRIBE = (
    "import os, platform as p, sys; "
    "print(' '.join([p.python_implementation(), p.python_version(), "
    "os.path.realpath(sys.executable)]))"
)
_PLACES = (
    "$PYENV_ROOT/versions/*",
    "$HOME/.pyenv/versions/*",
    "$HOME/.local/share/uv/python/*",
    "/opt/python/*",
    "/opt/homebrew/opt/python@*",
    "/Library/Frameworks/Python.framework/Versions/*",
)


def _probe(implementation: str, context: TaskContext, program: str) -> list[tuple[str, str]]:
    # -E and the root folder keep the user's own modules from standing in for `platform`.
    text = context.capture("sh", "-c", 'cd / && exec "$@"', "sh", program, "-E", "-c", _DESCRIBE)
    return re.findall(rf"^{implementation} (\S+) (/.*)$", text or "", re.MULTILINE)


_CPYTHON = installs.Tool(
    "python",
    ("python", "python[23]", "python[23].[0-9]", "python3.[0-9][0-9]"),
    "Python/*/*",
    _PLACES,
    partial(_probe, "CPython"),
)
_PYPY = installs.Tool("python", ("pypy", "pypy3"), "PyPy/*/*", _PLACES, partial(_probe, "PyPy"))


def use_python(context: TaskContext) -> None:
    inputs = Inputs(context)
    wanted = inputs.text("versionSpec", default="3.x")
    spec = Spec(wanted.lower().removeprefix("pypy"), previews=inputs.flag("allowUnstable"))
    spec.text = wanted
    tool = _PYPY if wanted.lower().startswith("pypy") else _CPYTHON
    home = _environment(context, installs.select(context, tool, spec))
    context.set_variable("pythonLocation", str(home), output=True)
    if inputs.flag("addToPath", default=True):
        context.prepend_path(str(home / "bin"))


def _environment(context: TaskContext, install: installs.Install) -> Path:
    """A virtual environment, so that pip neither changes the worker's Python nor is refused by it.

    It borrows the installation's own pip if there is one, as installing another takes seconds.
    """
    home = installs.new_folder(context, "python")
    python = home / "bin" / "python"
    options = ("--system-site-packages", "--without-pip", str(home))
    if context.capture(str(install.path), "-I", "-m", "venv", *options) is None:
        warn(context, "this Python cannot make a virtual environment, so pip installs into it")
        python.parent.mkdir(exist_ok=True)
        _forward(python, str(install.path))
    elif (
        context.capture(str(python), "-c", "import pip") is None
        and context.capture(str(python), "-m", "ensurepip", "--default-pip") is None
    ):
        warn(context, "this Python has no pip")
    major, minor = install.version.numbers[:2]
    for suffix in ("", f"{major}", f"{major}.{minor}"):
        _forward(python.with_name(f"python{suffix}"), str(python))
        _forward(python.with_name(f"pip{suffix}"), str(python), "-m", "pip")
    # Files call $(pythonLocation)/python as well as $(pythonLocation)/bin/python.
    _forward(home / "python", str(python))
    return home


def _forward(file: Path, *command: str) -> None:
    if not (file.is_symlink() or file.exists()):
        file.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        file.chmod(0o755)
