"""Gives files that containers made as root back to the worker's user.

Otherwise the user could not change what a job built in their folder, nor Pipeyard prune a
workspace. Only a container has the right to do it, so a step's own image is used.
"""

import contextlib
import os
import time
from pathlib import Path

from docker.types import Mount

from pipeyard.errors import JobFailedError
from pipeyard.tasks.shells.engine import connect, explaining
from pipeyard.tasks.surroundings import Surroundings

PATHS_A_CALL = 1000
MOUNT = "/reclaim"


def after_job(around: Surroundings, image: str) -> None:
    if os.getuid() == 0:
        return
    if around.workspace.in_place:
        began = time.time() - (time.monotonic() - around.started) - 1
        reclaim(around.workspace.files, [image], changed_since=began)
    else:
        # Later steps may count on who owns what, so a copy is put right when its run is over.
        around.marker.add(image)


def reclaim_if_needed(top: Path, image: str) -> None:
    if os.getuid() != 0:
        reclaim(top, [image])


def reclaim(top: Path, images: list[str], changed_since: float = 0) -> None:
    """Try each image in turn: not all of them have a chown."""
    for image in images:
        if not (paths := _foreign(top, changed_since)):
            return
        with contextlib.suppress(JobFailedError), explaining("change owners"):
            for start in range(0, len(paths), PATHS_A_CALL):
                _chown(top, image, paths[start : start + PATHS_A_CALL])


def _foreign(top: Path, changed_since: float) -> list[str]:
    """The topmost paths that belong to someone else."""
    found = []
    for folder, folders, files in os.walk(top):
        for name in [*folders, *files]:
            with contextlib.suppress(OSError):
                facts = os.lstat(os.path.join(folder, name))
                # In the user's own folder, what a colleague owns is none of our business.
                is_ours_to_take = facts.st_uid == 0 or not changed_since
                if (
                    facts.st_uid != os.getuid()
                    and is_ours_to_take
                    and facts.st_ctime >= changed_since
                ):
                    found.append(os.path.relpath(os.path.join(folder, name), top))
                    if name in folders:
                        folders.remove(name)
    return found


def _chown(top: Path, image: str, paths: list[str]) -> None:
    engine = connect()
    # Under a rootless engine, the container's root is the user.
    rootless = any(
        "rootless" in option for option in engine.api.info().get("SecurityOptions") or []
    )
    owner = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
    container = engine.api.create_container(
        image,
        entrypoint=["chown", "-hR", owner],
        command=[f"{MOUNT}/{path}" for path in paths],
        user="0",
        host_config=engine.api.create_host_config(
            mounts=[Mount(MOUNT, str(top), "bind")], network_mode="none"
        ),
    )["Id"]
    try:
        engine.api.start(container)
        engine.api.wait(container)
    finally:
        engine.remove_container(container)
