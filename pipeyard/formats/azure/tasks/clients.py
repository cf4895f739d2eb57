"""DockerInstaller and KubectlInstaller."""

import re

from pipeyard.formats.azure.tasks import installs
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.versions import Spec

_VERSION_ARGUMENTS = {"docker": ("--version",), "kubectl": ("version", "--client")}


def docker(context: TaskContext) -> None:
    _use(context, "docker", "docker-stable/*/*", Inputs(context).text("dockerVersion"))


def kubectl(context: TaskContext) -> None:
    _use(context, "kubectl", "kubectl/*/*", Inputs(context).text("kubectlVersion"))


def _use(context: TaskContext, name: str, cached_as: str, wanted: str) -> None:
    def probe(context: TaskContext, program: str) -> list[tuple[str, str]]:
        found = re.search(
            r"\d+\.\d+\.\d+", context.capture(program, *_VERSION_ARGUMENTS[name]) or ""
        )
        return [(found[0], program)] if found else []

    spec = Spec("*" if wanted.lower() in ("", "latest") else wanted.removesuffix("-ce"))
    chosen = installs.select(context, installs.Tool(name, (name,), cached_as, (), probe), spec)
    # Its own folder may be /usr/bin, which would hide the tools that earlier steps selected.
    folder = installs.new_folder(context, name)
    (folder / name).symlink_to(chosen.path)
    context.prepend_path(str(folder))
