"""Job ids, and `waitFor` as the fewest needs that give the same order."""

from collections.abc import Sequence

from pipeyard.errors import InvalidError, suggest
from pipeyard.formats.cloudbuild.schema import BuildStep
from pipeyard.formats.yamlfile import Text

AT_START = "-"


class Order:
    """A set of steps is an integer here, with bit N for step N."""

    def __init__(self, steps: Sequence[BuildStep]) -> None:
        self._written = _number_ids(steps)
        self.ids = [str(step.id or self.unique(f"step-{n}")) for n, step in enumerate(steps)]
        self.needs: list[tuple[str, ...]] = []
        self._ancestors: list[int] = []
        for number, step in enumerate(steps):
            direct = self._waits_for(step, number)
            self.needs.append(self._reduce(direct))
            self._ancestors.append(direct | self._implied_by(direct))

    def unique(self, wanted: str) -> str:
        """An id for a job that the file does not name."""
        while wanted in self._written:
            wanted += "_"
        return wanted

    @property
    def last(self) -> tuple[str, ...]:
        """The steps that no other step needs."""
        return self._reduce((1 << len(self.ids)) - 1)

    def _waits_for(self, step: BuildStep, number: int) -> int:
        if not step.wait_for:
            return (1 << number) - 1
        names = dict.fromkeys(step.wait_for)
        return sum(1 << self._earlier(name, number) for name in names if name != AT_START)

    def _earlier(self, name: Text, number: int) -> int:
        if name not in self._written:
            remedy = suggest(name, (i for i, n in self._written.items() if n < number), "ids above")
            raise InvalidError(f"waitFor names '{name}', which is no step's id; {remedy}", name.at)
        if self._written[name] == number:
            raise InvalidError(f"'{name}' waits for itself; remove it from waitFor", name.at)
        if self._written[name] > number:
            raise InvalidError(
                f"waitFor names '{name}', which comes later; move that step above this one", name.at
            )
        return self._written[name]

    def _implied_by(self, steps: int) -> int:
        implied = 0
        for number, ancestors in enumerate(self._ancestors):
            if steps >> number & 1:
                implied |= ancestors
        return implied

    def _reduce(self, steps: int) -> tuple[str, ...]:
        kept = steps & ~self._implied_by(steps)
        return tuple(self.ids[n] for n in range(kept.bit_length()) if kept >> n & 1)


def _number_ids(steps: Sequence[BuildStep]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, step in enumerate(steps):
        if not step.id:
            continue
        if step.id == AT_START:
            raise InvalidError("'-' has a meaning in waitFor; choose another id", step.id.at)
        if step.id in numbers:
            line = steps[numbers[step.id]].at.line
            raise InvalidError(
                f"the step on line {line} already has the id '{step.id}'; rename one", step.id.at
            )
        numbers[step.id] = number
    return numbers
