"""ArchiveFiles."""

import os
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Literal

from pipeyard import files
from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks import trees
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import check_exit, warn
from pipeyard.formats.azure.tasks.inputs import Inputs

_TAR_MODES: dict[str, Literal["w:gz", "w:bz2", "w:xz", "a"]] = {
    "gz": "w:gz",
    "bz2": "w:bz2",
    "xz": "w:xz",
    "none": "a",
}
_LEVELS = {"ultra": 9, "maximum": 7, "normal": 5, "fast": 3, "fastest": 1, "none": 0}


def archive_files(context: TaskContext) -> None:
    inputs = Inputs(context)
    root = inputs.existing("rootFolderOrFile", default=context.variable("Build.BinariesDirectory"))
    staging = context.variable("Build.ArtifactStagingDirectory")
    usual = f"{staging}/{context.variable('Build.BuildId')}.zip"
    archive = inputs.path("archiveFile", default=usual)
    if archive.is_dir():
        raise JobFailedError(f"archiveFile: {archive} is a folder")
    top = root.parent if root.is_file() or inputs.flag("includeRootFolder", default=True) else root
    # Made elsewhere, so that a failure leaves no half of an archive.
    with tempfile.TemporaryDirectory(dir=context.temp) as scratch:
        new = Path(scratch, archive.name)
        if archive.exists() and not inputs.flag("replaceExistingArchive", default=True):
            shutil.copyfile(archive, new)
        try:
            _write(context, new, root, top, archive)
        except (tarfile.TarError, zipfile.BadZipFile, UnicodeError) as error:
            raise JobFailedError(f"cannot write {archive}: {error}") from error
        archive.parent.mkdir(parents=True, exist_ok=True)
        archive.unlink(missing_ok=True)
        shutil.move(new, archive)
    context.say(f"Wrote {archive}")


def _write(context: TaskContext, new: Path, root: Path, top: Path, archive: Path) -> None:
    inputs = Inputs(context)
    kind = inputs.choice("archiveType", ("zip", "default", "tar", "7z", "wim"), "zip")
    if kind in ("7z", "wim"):
        level = _LEVELS[inputs.choice("sevenZipCompression", list(_LEVELS), "normal")]
        names = sorted(os.listdir(root)) if top == root else [root.name]
        command = ("7z", "a", f"-t{kind}", f"-mx={level}", "--", str(new), *names)
        check_exit(context.run(*command, folder=top))
        return
    # tar keeps a link as a link, and zip takes what it leads to.
    inner = (files.walk if kind == "tar" else trees.follow)(root) if root.is_dir() else ()
    paths = [root, *(root / path for path in inner)]
    names = [str(path.relative_to(top)) for path in paths if path not in (top, archive)]
    if kind == "tar":
        _tar(new, top, names, inputs.choice("tarCompression", list(_TAR_MODES), "gz"))
    else:
        _zip(context, new, top, names)


def _tar(new: Path, top: Path, names: list[str], compression: str) -> None:
    if new.exists() and compression != "none":
        raise JobFailedError("cannot add to a compressed tar file; set replaceExistingArchive")
    with tarfile.open(new, _TAR_MODES[compression]) as archive:
        for name in names:
            archive.add(os.path.join(top.resolve(), name), name, recursive=False)


def _zip(context: TaskContext, new: Path, top: Path, names: list[str]) -> None:
    old = new.rename(f"{new}.old") if new.exists() else None
    with zipfile.ZipFile(new, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in names:
            if (top / name).exists():
                archive.write(top / name, name)
            else:
                warn(context, f"{top / name} is a broken link, and is left out")
        if old:
            _carry_over(old, archive)


def _carry_over(old: Path, archive: zipfile.ZipFile) -> None:
    replaced = set(archive.namelist())
    with zipfile.ZipFile(old) as earlier:
        for entry in earlier.infolist():
            if entry.filename not in replaced:
                with earlier.open(entry) as source, archive.open(entry, "w") as copy:
                    shutil.copyfileobj(source, copy)
