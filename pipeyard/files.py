"""Listing, copying, packing and unpacking trees of users' files."""

import glob
import os
import shutil
import stat
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from pipeyard.errors import JobFailedError


def walk(top: Path, ignore: Sequence[str] = (), skip: Iterable[Path] = ()) -> Iterator[str]:
    """The folders, files and links under a folder, as relative paths, parents first."""
    from pathspec import GitIgnoreSpec

    ignored = GitIgnoreSpec.from_lines(ignore)
    skipped = {os.path.realpath(folder) for folder in skip}
    unvisited = [""]
    while unvisited:
        folder = unvisited.pop()
        with os.scandir(top / folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if entry.path not in skipped and not ignored.match_file(f"{path}/"):
                        unvisited.append(f"{path}/")
                        yield path
                elif (entry.is_symlink() or entry.is_file()) and not ignored.match_file(path):
                    yield path


def copy(top: Path, paths: Iterable[str], target: Path) -> None:
    for path in paths:
        if stat.S_ISDIR(os.lstat(top / path).st_mode):
            (target / path).mkdir(exist_ok=True)
        else:
            shutil.copy2(top / path, target / path, follow_symlinks=False)


def matches(top: Path, pattern: str) -> list[str]:
    """The files and links that a glob names, with each folder that it names written out."""
    found = []
    for path in sorted(glob.glob(pattern, root_dir=top, recursive=True, include_hidden=True)):
        path = os.path.normpath(path)
        if (top / path).is_dir() and not (top / path).is_symlink():
            found += [os.path.normpath(f"{path}/{inner}") for inner in walk(top / path)]
        else:
            found.append(path)
    return [
        path for path in dict.fromkeys(found) if (top / path).is_symlink() or (top / path).is_file()
    ]


def unpack(stream: IO[bytes], target: Path) -> list[str]:
    """Extract a tar stream, and return its names. Nothing may land outside the target."""
    top = os.path.realpath(target)
    names = []
    with stream, tarfile.open(fileobj=stream, mode="r|*") as archive:
        # tarfile's own filters refuse the absolute links that real trees have, or are missing.
        archive.extraction_filter = lambda member, _: member
        for member in archive:
            _check_inside(top, member.name)
            if member.islnk():
                _check_inside(top, member.linkname, follow=True)
            if not (member.isdir() or member.isreg() or member.issym() or member.islnk()):
                continue
            destination = Path(top, member.name)
            if destination.is_symlink() or destination.is_file():
                destination.unlink()
            member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
            member.mode = member.mode & 0o777 | (0o700 if member.isdir() else 0o400)
            archive.extract(member, top)
            names.append(member.name)
    return names


def _check_inside(top: str, name: str, *, follow: bool = False) -> None:
    path = Path(top, name)
    real = os.path.realpath(path if follow else path.parent)
    if ".." in PurePosixPath(name).parts or not Path(real).is_relative_to(top):
        raise JobFailedError(f"'{name}' in an archive would land outside {top}")
