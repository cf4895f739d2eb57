"""Cache and CacheBeta.

A cache is the file BRANCH/SEGMENT/.../TIME.tar.gz, with each folder named by a digest, so the
caches that a restore key matches are those below its folder.
"""

import contextlib
import hashlib
import os
import re
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from pipeyard import files
from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import failing_on_file_errors
from pipeyard.formats.azure.tasks.inputs import Inputs
from pipeyard.formats.azure.tasks.patterns import Patterns

_SHARED_BRANCHES = ("refs/heads/main", "refs/heads/master")


def cache(context: TaskContext) -> None:
    inputs = Inputs(context)
    key = inputs.required("key")
    path = inputs.rooted(inputs.required("path"))
    # Read now: by the time of saving, the context describes another step.
    caches = _Caches(context, inputs.rooted(""))
    exact = caches.folder(key)
    fallbacks = [caches.folder(line) for line in inputs.lines("restoreKeys")]
    if any(_restore(file, path) for file in caches.search(exact)):
        hit, news = "true", f"Restored {path} from the cache"
    elif any(_restore(file, path) for start in fallbacks for file in caches.search(start, "**/")):
        hit, news = "inexact", f"Restored {path} from the cache of a restore key"
    else:
        hit, news = "false", "No cache matches the key"
    context.say(news)
    if name := inputs.text("cacheHitVar"):
        context.set_variable(name, hit)
    context.after_success(lambda: caches.save(key, path))


class _Caches:
    def __init__(self, context: TaskContext, top: Path) -> None:
        self._context = context
        self._top = top
        self._salt = context.variable("AZP_CACHING_SALT")
        branches = dict.fromkeys((context.variable("Build.SourceBranch"), *_SHARED_BRANCHES))
        self._scopes = [context.caches / _digest(branch) for branch in branches]

    def folder(self, key: str) -> Path:
        segments = [part.strip() for part in re.split(r"[|\n]", key) if part.strip()]
        if not segments:
            raise JobFailedError(f"the cache key '{key}' is empty")
        return Path(*(_digest(f"{self._salt}|{self._resolve(part)}") for part in segments))

    def search(self, folder: Path, below: str = "") -> Iterator[Path]:
        """This branch's first, and the newest first."""
        for scope in self._scopes:
            found = (scope / folder).glob(f"{below}*.tar.gz")
            yield from sorted(found, key=lambda file: file.name, reverse=True)

    @failing_on_file_errors()
    def save(self, key: str, path: Path) -> None:
        # Azure works the key out again, so a lock file that the job changed gives a new one.
        folder = self.folder(key)
        if any(self.search(folder)):
            self._context.say(f"The cache of {path} exists already")
            return
        if not path.is_dir():
            raise JobFailedError(f"there is no folder {path} to save in the cache")
        folder = self._scopes[0] / folder
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".partial", delete=False) as stream:
            try:
                files.pack(path, files.walk(path), stream, compress=True)
                stream.flush()
                os.fsync(stream.fileno())
                os.replace(stream.name, folder / f"{time.time_ns():020}.tar.gz")
            finally:
                Path(stream.name).unlink(missing_ok=True)
        self._context.say(f"Saved {path} in the cache")

    def _resolve(self, segment: str) -> str:
        if segment in ("*", "**") or segment[0] in "'`":
            raise JobFailedError(f"{segment} cannot be part of a cache key; use double quotes")
        quoted = segment[0] == segment[-1] == '"'
        if quoted or segment.endswith(".") or not set(segment) & set("./"):
            return segment
        # Here an exclusion wins wherever it stands.
        rules = sorted(map(str.strip, segment.split(",")), key=lambda rule: rule.startswith("!"))
        found = Patterns(rules, self._top).files()
        if not found:
            raise JobFailedError(
                f"no file matches {segment} in the cache key; text needs double quotes"
            )
        return "\n".join(f"{os.path.relpath(file, self._top)} {_hash(file)}" for file in found)


def _restore(file: Path, path: Path) -> bool:
    try:
        stream = file.open("rb")
    except FileNotFoundError:
        return False  # Pruned since it was listed.
    with stream:
        with contextlib.suppress(OSError):
            os.utime(file)
        path.mkdir(parents=True, exist_ok=True)
        try:
            files.unpack(stream, path)
        except (tarfile.TarError, EOFError) as error:
            file.unlink(missing_ok=True)
            raise JobFailedError(f"the cache was damaged, and is now removed: {error}") from error
    return True


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
