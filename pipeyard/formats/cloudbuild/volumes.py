"""Named volumes, and paths under /workspace."""

import posixpath
import re
from collections import Counter

from pipeyard.errors import InvalidError, Location, UnsupportedError
from pipeyard.formats.cloudbuild.schema import Build, BuildStep, Volume

WORKSPACE = "/workspace"
RESERVED_PATHS = (WORKSPACE, "/builder/home", "/var/run/docker.sock")
RESERVED_FOLDER = "/cloudbuild/"
NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_.-]+")


def locate(path: str) -> str:
    """A path made relative to the workspace if it lies there (empty for the top), else absolute."""
    full = "/" + posixpath.normpath(posixpath.join(WORKSPACE, path)).lstrip("/")
    return "" if full == WORKSPACE else full.removeprefix(f"{WORKSPACE}/")


def in_workspace(path: str, at: Location) -> str:
    relative = locate(path)
    if relative.startswith("/"):
        raise UnsupportedError(
            f"'{path[:200]}' is outside {WORKSPACE}, where only steps can reach; "
            "use a path under it",
            at,
        )
    return relative or "."


def of_step(build: Build, step: BuildStep) -> dict[str, str]:
    paths: dict[str, str] = {}
    taken: set[str] = set()
    for volume in (*_shared(build), *step.volumes):
        path = _checked_path(volume)
        if volume.name in paths or path in taken:
            raise InvalidError(
                f"the step already has a volume named '{volume.name}' or one at {path}; "
                "give each its own name and path",
                volume.at,
            )
        paths[str(volume.name)] = path
        taken.add(path)
    return paths


def check_shared(build: Build) -> None:
    users = Counter(volume.name for step in build.steps for volume in step.volumes)
    lonely = [volume for step in build.steps for volume in step.volumes if users[volume.name] < 2]
    if len(build.steps) < 2:
        lonely += _shared(build)
    if lonely:
        raise InvalidError(
            f"only one step uses volume '{lonely[0].name}'; mount it in a second, or remove it",
            lonely[0].at,
        )


def _shared(build: Build) -> list[Volume]:
    return build.options.volumes if build.options else []


def _checked_path(volume: Volume) -> str:
    if not NAME.fullmatch(volume.name):
        raise InvalidError(
            f"'{volume.name}' cannot name a volume; use two or more letters, digits, _ . or -, "
            "starting with a letter or digit",
            volume.name.at,
        )
    if not volume.path.startswith("/"):
        raise InvalidError("a volume's path must be absolute; start it with /", volume.path.at)
    path = "/" + posixpath.normpath(volume.path).lstrip("/")
    if path in (*RESERVED_PATHS, "/") or path.startswith(RESERVED_FOLDER):
        raise InvalidError(f"{path} is reserved; mount the volume elsewhere", volume.path.at)
    return path
