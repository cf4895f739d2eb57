"""Folders as Azure's tasks see them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeyard import files
from pipeyard.errors import JobFailedError


def follow(top: Path, depth: int | None = None) -> Iterator[str]:
    """Like files.walk, but through links to folders, short of one that leads back up."""
    unvisited: list[tuple[str, tuple[str, ...]]] = [("", ())]
    while unvisited:
        folder, above = unvisited.pop()
        real = os.path.realpath(top / folder)
        if real in above or len(above) == depth:
            continue
        with os.scandir(real) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            if is_folder:
                unvisited.append((f"{folder}{entry.name}/", (*above, real)))
            if is_folder or entry.is_symlink() or entry.is_file():
                yield folder + entry.name


def remove(path: Path) -> None:
    """A link is removed, and never what it leads to."""
    if path.is_dir():
        files.remove_tree(path)
    else:
        path.unlink(missing_ok=True)
    if os.path.lexists(path):
        raise JobFailedError(f"cannot delete all of {path}")


def empty(folder: Path, needed: Iterable[Path] = ()) -> None:
    """Leave an empty folder, unless that would delete the files that the task is to read."""
    real = Path(os.path.realpath(folder))
    if real == real.parent:
        raise JobFailedError(f"will not clean {folder}, which is the root of the file system")
    for file in needed:
        if Path(os.path.realpath(file)).is_relative_to(real):
            raise JobFailedError(f"cleaning {folder} would delete {file}, which this step reads")
    for path in list(folder.iterdir()) if folder.is_dir() else [folder]:
        remove(path)
    folder.mkdir(parents=True, exist_ok=True)
