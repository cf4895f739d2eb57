"""What an expression can see: parameters, variables and the names of the loops around it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pipeyard.errors import suggest
from pipeyard.formats.azure.expressions import Caseless, ExpressionError
from pipeyard.formats.azure.templates.files import File


class DeclaredParameters(Caseless[Any]):
    """Parameters of which an undeclared one is an error, not Null."""

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            remedy = suggest(key, self, "parameters")
            raise ExpressionError(f"no parameter '{key[:80]}' is declared; {remedy}") from None


class Variables(Mapping[str, str]):
    """The variables of one pipeline, stage or job so far, over those of what holds it."""

    def __init__(self, outer: Mapping[str, str]) -> None:
        self.own: Caseless[str] = Caseless()
        inherited = outer._layers if isinstance(outer, Variables) else [outer]
        self._layers: list[Mapping[str, str]] = [self.own, *inherited]

    def __getitem__(self, name: str) -> str:
        for layer in self._layers:
            if (value := layer.get(name)) is not None:
                return value
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(Caseless((name, None) for layer in self._layers[::-1] for name in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Scope(NamedTuple):
    file: File
    variables: Variables
    contexts: dict[str, Any]

    @classmethod
    def of_file(cls, file: File, parameters: Caseless[Any], variables: Variables) -> "Scope":
        return cls(file, variables, {"parameters": parameters, "variables": variables})

    def inner(self) -> "Scope":
        """The scope of a stage or a job, whose variables end with it."""
        variables = Variables(self.variables)
        return Scope(self.file, variables, self.contexts | {"variables": variables})

    def naming(self, name: str, value: Any) -> "Scope":
        return Scope(self.file, self.variables, self.contexts | {name: value})
