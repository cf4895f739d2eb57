"""DownloadSecureFile."""

from pathlib import Path

from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.inputs import Inputs


def download(context: TaskContext) -> None:
    name = Inputs(context).required("secureFile")
    file = context.temp / Path(name).name
    file.write_text(context.secret(name), encoding="utf-8", errors="surrogateescape")
    context.set_variable("secureFilePath", str(file), output=True)
