"""Cloud Build's own limits, and the budgets that keep a hostile file from taking long to read."""

from collections.abc import Sized

from pipeyard.errors import InvalidError, Location

STEPS = 300
ARGS = 100
ARG_LENGTH = 10_000
ENV_ENTRIES = 100
ENV_VALUE_LENGTH = 65_536
NAME_LENGTH = 1_000
DIR_LENGTH = 1_000
IMAGES = 700
TAGS = 64
ARTIFACT_PATHS = 100
SECRETS = 100
SECRET_BYTES = 65_536
SUBSTITUTIONS = 200
KEY_BYTES = 100
VALUE_BYTES = 4_000
BUILD_SECONDS = 24 * 3600.0
DEFAULT_BUILD_SECONDS = 3600.0
DEFAULT_QUEUE_SECONDS = 3600.0


def check_count(items: Sized, limit: int, noun: str, at: Location) -> None:
    if len(items) > limit:
        raise InvalidError(
            f"there are {len(items):,} {noun} and Cloud Build allows {limit:,}; use fewer", at
        )


def check_length(text: str | bytes, limit: int, noun: str, at: Location) -> None:
    if len(text) > limit:
        unit = "bytes" if isinstance(text, bytes) else "characters"
        raise InvalidError(
            f"{noun} has {len(text):,} {unit} and Cloud Build allows {limit:,}; "
            "shorten it, or move the text to a file",
            at,
        )


class Budget:
    """What expanding one file may cost. A unit of work is about a tenth of a microsecond."""

    REFERENCE = 50
    """The work of replacing one reference."""

    def __init__(self) -> None:
        self._work = 3_000_000
        self._characters = 32 * 1024 * 1024

    def spend(self, at: Location, *, work: int = 0, characters: int = 0) -> None:
        self._work -= work
        self._characters -= characters
        if self._work < 0 or self._characters < 0:
            raise InvalidError(
                "the build grows too large or too slow to expand here; "
                "use fewer references, shorter values and simpler patterns",
                at,
            )
