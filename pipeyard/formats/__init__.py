"""The file formats, and how a file's format is found."""

import functools
from pathlib import Path

from pipeyard.errors import Location, UnsupportedError
from pipeyard.pipeline.protocols import Format, load

FORMATS = {
    "native": "pipeyard.formats.native:NativeFormat",
    "cloudbuild": "pipeyard.formats.cloudbuild:CloudBuildFormat",
}


@functools.cache
def get_format(name: str) -> Format:
    found: Format = load(FORMATS[name])()
    return found


def choose_format(file: Path, name: str | None) -> str:
    name = name or _from_name(file.name.lower()) or _from_content(file)
    if name not in FORMATS:
        raise UnsupportedError(
            f"the {name} format is not supported; the formats are {', '.join(FORMATS)}",
            Location(str(file)),
        )
    return name


def _from_name(name: str) -> str | None:
    if name.startswith("pipeyard."):
        return "native"
    if name.startswith("cloudbuild."):
        return "cloudbuild"
    if name.startswith("azure-pipelines"):
        return "azure"
    if "jenkinsfile" in name:
        return "jenkins"
    return "flow" if name.endswith(".ff") else None


def _from_content(file: Path) -> str:
    from pipeyard.formats import yamlfile

    top = yamlfile.load(file).value
    keys = {str(key): node.value for key, node in top.items()} if isinstance(top, dict) else {}
    if keys.keys() & {"stages", "pool", "trigger", "extends"}:
        return "azure"
    if "jobs" in keys:
        return "native"
    return "cloudbuild" if "steps" in keys or "cloudbuild" in file.name.lower() else "native"
