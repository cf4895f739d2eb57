"""Azure's limits on expansion."""

from pipeyard.errors import InvalidError, Location

MAX_FILES = 100
MAX_LEVELS = 100
MAX_BYTES = 20 * 1024 * 1024

# What each thing counts for besides its text. They are in proportion to the time that each takes,
# so that the limit is reached within a second whatever a file spends it on.
VALUE = 32
EXPRESSION = 96
CONTEXT = 8
PARSED_VALUE = 192
PARSED_CHARACTER = 32
INCLUDE = 768


class Budget:
    """Counts what an expansion builds, including what it builds and throws away."""

    def __init__(self) -> None:
        self.left = MAX_BYTES

    def spend(self, cost: int, at: Location) -> None:
        self.left -= cost
        if self.left < 0:
            raise InvalidError(
                f"the pipeline expands past Azure's limit of {MAX_BYTES >> 20} MB; "
                "nest fewer loops and templates, or make their values smaller",
                at,
            )
