"""Azure's built-in tasks. Checking a file imports this, so a task loads only when it is wanted."""

import importlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks import limits
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import failing_on_file_errors


class _Task(NamedTuple):
    name: str
    majors: tuple[int, ...]
    module: str
    function: str
    limit: Callable[[Mapping[str, str]], str | None] = lambda _: None


_TASKS = (
    _Task("ArchiveFiles", (2,), "archiving", "archive_files"),
    _Task("Bash", (3,), "scripts", "bash"),
    _Task("Cache", (2,), "caching", "cache"),
    _Task("CacheBeta", (0, 1), "caching", "cache"),
    _Task("CmdLine", (2,), "scripts", "command_line"),
    _Task("CopyFiles", (2,), "copying", "copy_files"),
    _Task("Delay", (1,), "delay", "delay"),
    _Task("DeleteFiles", (1,), "copying", "delete_files"),
    _Task("Docker", (2,), "docker", "docker", limits.docker),
    _Task("DockerInstaller", (0,), "clients", "docker"),
    _Task("DownloadBuildArtifacts", (0, 1), "downloading", "build", limits.download),
    _Task("DownloadPipelineArtifact", (0,), "downloading", "pipeline_v0", limits.download_v0),
    _Task("DownloadPipelineArtifact", (1,), "downloading", "pipeline_v1", limits.download),
    _Task("DownloadPipelineArtifact", (2,), "downloading", "pipeline", limits.download),
    _Task("DownloadSecureFile", (1,), "secure_files", "download"),
    _Task("ExtractFiles", (1,), "extracting", "extract_files", limits.extract),
    _Task("GoTool", (0,), "runtimes", "go"),
    _Task("JavaToolInstaller", (0, 1), "runtimes", "java", limits.java),
    _Task("KubectlInstaller", (0,), "clients", "kubectl"),
    _Task("NodeTool", (0,), "runtimes", "node_tool"),
    _Task("PowerShell", (2,), "scripts", "powershell"),
    _Task("PublishBuildArtifacts", (1,), "publishing", "build", limits.publish),
    _Task("PublishCodeCoverageResults", (1, 2), "coverage", "publish_coverage"),
    _Task("PublishPipelineArtifact", (0,), "publishing", "pipeline_v0"),
    _Task("PublishPipelineArtifact", (1,), "publishing", "pipeline", limits.publish),
    _Task("PublishTestResults", (1, 2), "results", "publish_results"),
    _Task("UseDotNet", (2,), "dotnet", "use_dotnet"),
    _Task("UseNode", (1,), "runtimes", "use_node"),
    _Task("UsePythonVersion", (0,), "python", "use_python"),
)
_REFERENCE = re.compile(r"(?P<name>[^@]+)@(?P<major>[0-9]{1,6})(\.[0-9]+){0,2}")


def find(reference: str) -> Callable[[TaskContext], None] | None:
    """The task that Name@major or Name@major.minor.patch means."""
    task = _look_up(reference)
    if task is None:
        return None

    def run(context: TaskContext) -> None:
        # A macro may have hidden this from `problem`.
        if limit := task.limit(context.inputs):
            raise JobFailedError(f"{limit} is not supported")
        module = importlib.import_module(f"{__name__}.{task.module}")
        with failing_on_file_errors():
            getattr(module, task.function)(context)

    return run


def problem(reference: str, inputs: Mapping[str, str]) -> str | None:
    """What is not supported about a step. Values that still hold macros are not judged."""
    if task := _look_up(reference):
        return task.limit({key: text.strip() for key, text in inputs.items() if "$(" not in text})
    name = reference.partition("@")[0].strip().lower()
    ours = [f"@{major}" for task in _TASKS if task.name.lower() == name for major in task.majors]
    return f"the task {reference}" + (f" (there is {', '.join(ours)})" if ours else "")


def _look_up(reference: str) -> _Task | None:
    if parts := _REFERENCE.fullmatch(reference.strip()):
        for task in _TASKS:
            if task.name.lower() == parts["name"].lower() and int(parts["major"]) in task.majors:
                return task
    return None
