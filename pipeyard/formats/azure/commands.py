"""Logging commands: the `##vso[area.name key=value]data` lines that a step prints."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pipeyard.formats.azure.expressions import Caseless

MARK = b"##vso["
LONGEST_COMMAND = 8_000_000
COMMAND = re.compile(r"##vso\[([^\s\]]+)\s*([^\]]*)\](.*)", re.DOTALL)
ESCAPES = (("%0D", "\r"), ("%0A", "\n"), ("%3B", ";"), ("%5D", "]"), ("%AZP25", "%"))


class Command(NamedTuple):
    name: str
    properties: Caseless[str]
    data: str

    def flag(self, name: str) -> bool:
        return self.properties.get(name, "").strip().lower() == "true"


def parse(line: str) -> Command | None:
    if not (found := COMMAND.match(line)):
        return None
    pairs = (pair.partition("=") for pair in found[2].split(";") if "=" in pair)
    properties = Caseless({key.strip(): _unescape(value) for key, _, value in pairs})
    return Command(found[1].lower(), properties, _unescape(found[3]))


def _unescape(text: str) -> str:
    for escape, character in ESCAPES:
        text = text.replace(escape, character)
    return text


class CommandFilter:
    """Takes commands out of a step's output, which matters: one may carry a secret."""

    def __init__(self, write: Callable[[bytes], None], obey: Callable[[Command], None]) -> None:
        self._write, self._obey = write, obey
        self._held = b""

    def feed(self, data: bytes) -> None:
        data, position = self._held + data, 0
        while (start := data.find(MARK, position)) >= 0:
            end = data.find(b"\n", start)
            if end < 0 and len(data) - start < LONGEST_COMMAND:
                break
            end = len(data) if end < 0 else end
            command = parse(data[start:end].decode(errors="replace").rstrip("\r"))
            line_start = max(position, data.rfind(b"\n", position, start) + 1)
            self._pass(data[position : line_start if command else end + 1])
            position = end + 1
            if command:
                # Obeying may raise, and the command must not be met again then.
                self._held = b""
                self._obey(command)
        else:
            sizes = range(len(MARK) - 1, 0, -1)
            start = len(data) - next((size for size in sizes if data.endswith(MARK[:size])), 0)
        self._pass(data[position:start])
        self._held = data[max(position, start) :]

    def finish(self) -> None:
        if self._held.startswith(MARK):
            self.feed(b"\n")
        self._pass(self._held)
        self._held = b""

    def _pass(self, data: bytes) -> None:
        if data:
            self._write(data)
