"""ExtractFiles."""

import lzma
import os
import stat
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pipeyard import files
from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks import trees
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import warn
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns

_Members = Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]
# zipfile raises RuntimeError for a password or an unknown method, and tarfile raises KeyError
# for a hard link to nothing.
_UNREADABLE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, KeyError, ValueError),
)
_LONGEST_LINK = 4096


def extract_files(context: TaskContext) -> None:
    inputs = Inputs(context)
    lines = inputs.lines("archiveFilePatterns", default="**/*.zip")
    for line in lines:
        if not set(line) & set("*?![{(#") and not inputs.rooted(line).is_file():
            raise JobFailedError(f"archiveFilePatterns: there is no file {inputs.rooted(line)}")
    archives = Patterns(lines, inputs.rooted(""), dot=False, braces=True).files()
    if not archives:
        warn(context, f"no archive matches {', '.join(lines)}")
    target = inputs.path("destinationFolder")
    if inputs.flag("cleanDestinationFolder", default=True):
        # Left empty, it would mean the sources.
        inputs.required("destinationFolder")
        trees.empty(target, archives)
    for archive in archives:
        extract(context, archive, target, overwrite=inputs.flag("overwriteExistingFiles"))


def extract(context: TaskContext, archive: Path, target: Path, *, overwrite: bool) -> None:
    """Every format becomes a plain tar first, so that files.unpack alone guards the target."""
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryFile(dir=context.temp) as plain:
            with tarfile.open(fileobj=plain, mode="w") as copy:
                for member, content in _members(archive):
                    there = target / member.name
                    if not (overwrite or member.isdir()) and os.path.lexists(there):
                        raise JobFailedError(f"{there} exists; set overwriteExistingFiles")
                    if there != target:
                        copy.addfile(member, content)
            plain.seek(0)
            names = files.unpack(plain, target)
    except _UNREADABLE as error:
        raise JobFailedError(f"cannot extract {archive}: {error}") from error
    context.say(f"Extracted {len(names)} entries of {archive} to {target}")


def _members(archive: Path) -> _Members:
    # A tar whose last member is a zip looks like a zip too.
    if tarfile.is_tarfile(archive):
        return _tar_members(archive)
    if zipfile.is_zipfile(archive):
        return _zip_members(archive)
    raise JobFailedError(f"{archive} is not a zip file, or a tar file (plain, gzip, bzip2 or xz)")


def _tar_members(archive: Path) -> _Members:
    with tarfile.open(archive) as source:
        for member in source:
            content = source.extractfile(member) if member.isreg() else None
            if member.issparse():
                member.type, member.pax_headers = tarfile.REGTYPE, {}
            yield member, content


def _zip_members(archive: Path) -> _Members:
    with zipfile.ZipFile(archive) as source:
        for entry in source.infolist():
            # Some Windows tools write backslashes.
            member = tarfile.TarInfo(entry.filename.replace("\\", "/"))
            mode = entry.external_attr >> 16
            member.mode = stat.S_IMODE(mode) or 0o644
            member.mtime = int(time.mktime((*entry.date_time, 0, 0, -1)))
            with source.open(entry) as content:
                if member.name.endswith("/"):
                    member.type, member.mode = tarfile.DIRTYPE, stat.S_IMODE(mode) or 0o755
                elif stat.S_ISLNK(mode):
                    member.type = tarfile.SYMTYPE
                    member.linkname = os.fsdecode(content.read(_LONGEST_LINK))
                else:
                    member.size = entry.file_size
                yield member, content if member.isreg() else None
