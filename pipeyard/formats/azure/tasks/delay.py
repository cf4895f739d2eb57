"""Delay."""

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import check_exit
from pipeyard.formats.azure.tasks.inputs import Inputs


def delay(context: TaskContext) -> None:
    minutes = Inputs(context).text("delayForMinutes", default="0")
    if not minutes.isdecimal():
        raise JobFailedError(f"delayForMinutes must be a whole number, not '{minutes}'")
    check_exit(context.run("sleep", str(int(minutes) * 60)))
