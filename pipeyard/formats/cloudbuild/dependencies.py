"""The repositories that a build fetches before its first step."""

from typing import Any

import msgspec

from pipeyard.errors import InvalidError, UnsupportedError
from pipeyard.formats.cloudbuild import volumes
from pipeyard.formats.cloudbuild.schema import Build, Dependency, GitSource
from pipeyard.formats.cloudbuild.substitutions import Substitutions
from pipeyard.formats.yamlfile import Text
from pipeyard.pipeline.model import Repository

WHOLE_HISTORY = -1


def starts_empty(build: Build) -> bool:
    """`empty: true` turns off all fetching, that of the main source included."""
    return any(dependency.empty for dependency in build.dependencies)


def checkouts(build: Build, substitutions: Substitutions) -> list[dict[str, Any]]:
    if starts_empty(build):
        return []
    found = [_checkout(_git_source(item), substitutions) for item in build.dependencies]
    http = build.git_config and build.git_config.http
    if found and http and http.proxy_secret_version_name:
        raise UnsupportedError(
            "a git proxy kept in Secret Manager is not supported; "
            "remove gitConfig and set http.proxy in the worker's own git configuration",
            http.at,
        )
    return found


def _git_source(dependency: Dependency) -> GitSource:
    if dependency.generic_artifact:
        raise UnsupportedError(
            "genericArtifact dependencies are not supported; download the files in a first step",
            dependency.at,
        )
    if not dependency.git_source:
        raise InvalidError("the dependency names nothing; give it a gitSource", dependency.at)
    return dependency.git_source


def _checkout(source: GitSource, substitutions: Substitutions) -> dict[str, Any]:
    if link := source.repository.developer_connect:
        raise UnsupportedError(
            "Developer Connect repositories are not supported; give the repository's 'url'", link.at
        )
    if not source.repository.url:
        raise InvalidError("the repository has no 'url'; add it", source.repository.at)
    if source.depth < WHOLE_HISTORY:
        raise InvalidError("'depth' must be a number of commits, or -1 for all", source.at)
    repository = Repository(
        url=_operand(source.repository.url, "URL", substitutions),
        revision=_operand(source.revision, "revision", substitutions),
        depth=None if source.depth == WHOLE_HISTORY else source.depth or 1,
        submodules=source.recurse_submodules,
        tags=source.fetch_tags,
    )
    folder = volumes.in_workspace(substitutions.text(source.dest_path), source.dest_path.at)
    return {"repository": msgspec.structs.asdict(repository), "folder": folder}


def _operand(text: Text, noun: str, substitutions: Substitutions) -> str:
    """Something that git will not take for an option."""
    remedy = "give one that is not empty and does not start with '-'"
    return substitutions.valid(text, lambda value: value[:1] not in ("", "-"), noun, remedy).text
