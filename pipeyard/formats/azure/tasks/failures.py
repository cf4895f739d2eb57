"""How a task fails its step, or only warns."""

import contextlib
from collections.abc import Iterator

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext


@contextlib.contextmanager
def failing_on_file_errors() -> Iterator[None]:
    """The paths are the user's, so trouble with one is the step's failure and not the worker's."""
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise JobFailedError(f"{where}{error.strerror or error}") from error


def check_exit(code: int) -> None:
    if code:
        raise JobFailedError(f"exited with {code}", code)


def warn(context: TaskContext, text: str, *, fail: bool = False) -> None:
    """As on Azure, a warning leaves the step's result alone."""
    if fail:
        raise JobFailedError(text)
    context.say(f"warning: {text}")
