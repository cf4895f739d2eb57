"""The inputs that ask a supported task for something that it cannot do here."""

from collections.abc import Mapping

from pipeyard.formats.azure.tasks.inputs import given

_ANOTHER_RUN = "downloading artifacts from another run or pipeline"


def download(inputs: Mapping[str, str]) -> str | None:
    source = given(inputs, "source", "buildType", default="current")
    return None if source.lower() == "current" else _ANOTHER_RUN


def download_v0(inputs: Mapping[str, str]) -> str | None:
    return None if given(inputs, "pipelineId") in ("", "0") else _ANOTHER_RUN


def publish(inputs: Mapping[str, str]) -> str | None:
    if given(inputs, "artifactType", "publishLocation").lower() == "filepath":
        return "publishing an artifact to a file share"
    return None


def extract(inputs: Mapping[str, str]) -> str | None:
    for pattern in given(inputs, "archiveFilePatterns").lower().splitlines():
        suffix = pattern.strip().rpartition(".")[2]
        if suffix in ("7z", "rar", "wim", "iso", "zst") and not pattern.lstrip().startswith("!"):
            return f"extracting a .{suffix} archive"
    return None


def docker(inputs: Mapping[str, str]) -> str | None:
    command = given(inputs, "command").lower()
    return f"the Docker task's {command} command" if command in ("start", "stop") else None


def java(inputs: Mapping[str, str]) -> str | None:
    if given(inputs, "jdkSourceOption").lower() == "azurestorage":
        return "fetching a JDK from Azure Storage"
    return None
