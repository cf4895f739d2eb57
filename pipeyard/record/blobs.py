"""Where the record's bytes are kept."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Protocol

from pipeyard import files
from pipeyard.errors import InvalidError, UnavailableError


class Blobs(Protocol):
    """Keys are paths with '/'. A blob appears whole or not at all."""

    def put(self, key: str, data: bytes | bytearray) -> None: ...

    def put_new(self, key: str, data: bytes) -> bool:
        """Store a blob unless it exists, and say whether this call did."""

    def put_file(self, key: str, file: Path) -> None:
        """Store a file, which the caller no longer needs."""

    def open(self, key: str, start: int = 0) -> IO[bytes] | None:
        """A stream from a byte offset on, or None if there is no such blob."""

    def names(self, folder: str) -> list[str]:
        """The blobs and folders directly in a folder, sorted."""

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        """Every blob under a folder, with its size."""

    def copy(self, key: str, to: str) -> None: ...

    def delete(self, key: str) -> None:
        """Remove a blob, or a folder with all in it. It may be gone already."""

    def describe(self, key: str) -> str:
        """Where a person finds a key."""


class FolderBlobs:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def put(self, key: str, data: bytes | bytearray) -> None:
        with self._writing(key) as draft, open(draft, "wb") as file:
            file.write(data)

    def put_new(self, key: str, data: bytes) -> bool:
        folder, _, name = key.rpartition("/")
        draft = f"{folder}/.{name}.{os.urandom(4).hex()}"
        self.put(draft, data)
        with self._explaining("write to"):
            try:
                os.link(self.describe(draft), self.describe(key))
            except FileExistsError:
                return False
            finally:
                os.unlink(self.describe(draft))
        return True

    def put_file(self, key: str, file: Path) -> None:
        with self._writing(key) as draft:
            shutil.move(file, draft)

    def open(self, key: str, start: int = 0) -> IO[bytes] | None:
        with self._explaining("read"), contextlib.suppress(FileNotFoundError):
            file = open(self.describe(key), "rb")  # noqa: SIM115
            file.seek(start)
            return file
        return None

    def names(self, folder: str) -> list[str]:
        with self._explaining("read"), contextlib.suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self.describe(folder)) if name[0] != ".")
        return []

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        for path, size in files.sizes(self.describe(folder)):
            yield path.removeprefix(f"{self._folder}/"), size

    def copy(self, key: str, to: str) -> None:
        with self._writing(to) as draft:
            shutil.copyfile(self.describe(key), draft)

    def delete(self, key: str) -> None:
        with self._explaining("prune"), contextlib.suppress(FileNotFoundError):
            path = self.describe(key)
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)

    def describe(self, key: str) -> str:
        return f"{self._folder}/{key}"

    @contextlib.contextmanager
    def _writing(self, key: str) -> Iterator[str]:
        folder, _, name = self.describe(key).rpartition("/")
        draft = f"{folder}/.{name}.{os.urandom(4).hex()}"
        with self._explaining("write to"):
            os.makedirs(folder, exist_ok=True)
            try:
                yield draft
            except OSError:
                Path(draft).unlink(missing_ok=True)
                raise
            os.replace(draft, f"{folder}/{name}")

    @contextlib.contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"cannot {action} the record at {self._folder}: {error.strerror}"
            ) from None


def open_blobs(location: str) -> Blobs:
    if location.startswith("s3://"):
        from pipeyard.record.s3 import S3Blobs

        return S3Blobs(location)
    if "://" in location and not location.startswith("file://"):
        raise InvalidError("the record's URL must be a folder or s3://BUCKET/PREFIX")
    return FolderBlobs(location.removeprefix("file://"))
