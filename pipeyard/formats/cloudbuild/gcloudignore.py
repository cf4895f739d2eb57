"""What gcloud would leave out when it uploads a folder."""

import os
from pathlib import Path

from pipeyard.errors import InvalidError, Location

INCLUDE = "!include:"
DEFAULT_RULES = (".gcloudignore", ".git", ".gitignore")


def rules(folder: Path) -> tuple[str, ...]:
    """As lines of a .gitignore."""
    own, gits = folder / ".gcloudignore", folder / ".gitignore"
    if os.path.isfile(own):
        return tuple(_with_includes(own))
    if os.path.isfile(gits):
        return (*DEFAULT_RULES, *filter(_is_rule, _lines(gits, Location(str(gits)))))
    return DEFAULT_RULES if os.path.exists(folder / ".git") else ()


def _with_includes(file: Path) -> list[str]:
    found = []
    for number, line in enumerate(_lines(file, Location(str(file))), start=1):
        if _is_rule(line):
            found.append(line)
        elif (comment := line[1:].strip()).startswith(INCLUDE):
            name, at = comment.removeprefix(INCLUDE).strip(), Location(str(file), number)
            if "/" in name or not os.path.isfile(file.parent / name):
                raise InvalidError(
                    f"cannot include '{name}'; name a file in the same folder, or remove the line",
                    at,
                )
            found += filter(_is_rule, _lines(file.parent / name, at))
    return found


def _is_rule(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#")


def _lines(file: Path, at: Location) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InvalidError(f"cannot read {file}: {error.strerror}; make it readable", at) from None
    except UnicodeDecodeError:
        raise InvalidError(f"{file.name} is not UTF-8 text; save it as UTF-8", at) from None
