"""The files that a build would upload to Google, which a run keeps in its record instead."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.cloudbuild import limits, volumes
from pipeyard.formats.cloudbuild.schema import Artifacts, GoModule, MavenArtifact, Objects
from pipeyard.formats.cloudbuild.substitutions import Substitutions
from pipeyard.formats.yamlfile import Text

BUCKET = re.compile(r"gs://[^/\s]")
PATH = re.compile(r"\S+")

Upload = dict[str, Any]


class UploadReader:
    def __init__(self, substitutions: Substitutions) -> None:
        self._substitutions = substitutions

    def read(self, artifacts: Artifacts) -> Iterator[Upload]:
        text = self._substitutions.text
        if artifacts.objects:
            yield self._objects(artifacts.objects)
        for maven in artifacts.maven_artifacts:
            yield self._maven(maven)
        for python in artifacts.python_packages:
            yield _upload("python", text(python.repository), self._globs(python.paths, python.at))
        for npm in artifacts.npm_packages:
            path = npm.archive or npm.package_path
            yield _upload("npm", text(npm.repository), [self._path(path, npm.at)])
        for module in artifacts.go_modules:
            yield self._go(module)
        for oci in artifacts.oci:
            name = _joined(":", text(oci.registry_path), ",".join(map(text, oci.tags)))
            yield _upload("oci", name, [self._path(oci.file, oci.at)])
        for generic in artifacts.generic_artifacts:
            folder = self._path(generic.folder, generic.at)
            yield _upload("generic", text(generic.registry_path), [folder])

    def _objects(self, objects: Objects) -> Upload:
        location = self._substitutions.valid(
            objects.location, BUCKET.match, "location", "write gs://BUCKET/FOLDER"
        )
        seen: set[str] = set()
        for path in objects.paths:
            remedy = "match white space with ? instead"
            glob = self._substitutions.valid(path, PATH.fullmatch, "artifact path", remedy).text
            if glob in seen:
                raise InvalidError(f"'{glob}' is listed twice; remove one", path.at)
            seen.add(glob)
        return _upload("objects", location.text, self._globs(objects.paths, objects.at))

    def _maven(self, maven: MavenArtifact) -> Upload:
        if bool(maven.path) == bool(maven.deploy_folder):
            raise InvalidError("a Maven artifact takes 'path' or 'deployFolder'; set one", maven.at)
        parts = (maven.repository, maven.group_id, maven.artifact_id, maven.version)
        destination = _joined("/", *map(self._substitutions.text, parts))
        return _upload(
            "maven", destination, [self._path(maven.path or maven.deploy_folder, maven.at)]
        )

    def _go(self, module: GoModule) -> Upload:
        parts = (
            module.repository_location,
            module.repository_project_id,
            module.repository_name,
            module.module_path,
            module.module_version,
        )
        destination = _joined("/", *map(self._substitutions.text, parts))
        return _upload("go", destination, [self._path(module.source_path, module.at)])

    def _globs(self, paths: Sequence[Text], at: Location) -> list[str]:
        if not paths:
            raise InvalidError("'paths' is empty; list the files to keep", at)
        limits.check_count(paths, limits.ARTIFACT_PATHS, "artifact paths", at)
        return [self._path(path, at) for path in paths]

    def _path(self, path: Text | None, owner_at: Location) -> str:
        return volumes.in_workspace(self._substitutions.text(path), path.at if path else owner_at)


def _upload(kind: str, destination: str, patterns: list[str]) -> Upload:
    return {"kind": kind, "destination": destination, "patterns": patterns}


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))
