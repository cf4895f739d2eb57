"""Gives a file's parameters their values: from its caller, from -p, or from their defaults."""

from collections.abc import Callable, Mapping
from typing import Any

from pipeyard.errors import InvalidError, Location, suggest
from pipeyard.formats.azure.expressions import Caseless
from pipeyard.formats.azure.templates import canonical, limits, parameters, reading, syntax, values
from pipeyard.formats.azure.templates.directives import Expander
from pipeyard.formats.azure.templates.files import File
from pipeyard.formats.azure.templates.parameters import Parameter
from pipeyard.formats.azure.templates.scopes import DeclaredParameters, Scope, Variables
from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import NULLS, Text
from pipeyard.pipeline.model import Missing

LongItems = Callable[[Items, str, Scope], Items]


class Binder:
    def __init__(self, budget: limits.Budget, expander: Expander, long_items: LongItems) -> None:
        self._budget = budget
        self._expander = expander
        self._long_items = long_items
        self._declared: dict[str, Caseless[Parameter]] = {}
        self._defaults: dict[str, syntax.Form] = {}
        self.missing: list[Missing] = []

    def root(self, file: File, given: Caseless[str], predefined: Mapping[str, str]) -> Scope:
        block = file.parameters.value if file.parameters else None
        bound: Caseless[Any] = Caseless() if isinstance(block, dict) else DeclaredParameters()
        scope = Scope.of_file(file, bound, Variables(predefined))
        if not isinstance(block, list):
            for name, value in self._untyped_defaults(scope).items():
                if name in given:
                    value = self._given(name, given[name], isinstance(value, list | dict))
                bound[name] = parameters.untyped(value, name.at, self._budget)
            return scope
        for parameter in parameters.declared(block, parameters.ROOT_TYPES, self._budget).values():
            name, value = parameter.name, parameter.default
            if name in given:
                value = self._given(name, given[name], parameter.type not in parameters.TEXT_TYPES)
            if value is None:
                self.missing.append(Missing(str(name), name.at))
                bound[name] = parameters.stand_in(parameter)
            else:
                bound[name] = self._convert(parameter, value, value.at, scope)
        return scope

    def _given(self, name: Text, text: str, structured: bool) -> Any:
        if not structured:
            return Text.placed(text, name.at)
        if text.strip() in NULLS:
            return Text.placed("", name.at)
        content = text.encode(errors="surrogateescape")
        return values.from_node(reading.read(f"-p {name}", content, self._budget))

    def template(self, file: File, arguments: Caseless[Any], caller: Scope, at: Location) -> Scope:
        block = file.parameters.value if file.parameters else None
        bound: Caseless[Any] = DeclaredParameters() if isinstance(block, list) else Caseless()
        scope = Scope.of_file(file, bound, caller.variables)
        if not isinstance(block, list):
            chosen = Caseless(self._untyped_defaults(scope))
            chosen.update(arguments)
            self._budget.spend(limits.EXPRESSION * len(chosen), at)
            bound.update((k, parameters.untyped(v, at, self._budget)) for k, v in chosen.items())
            return scope
        if file.name not in self._declared:
            found = parameters.declared(block, parameters.TEMPLATE_TYPES, self._budget)
            self._declared[file.name] = found
        declared = self._declared[file.name]
        places = self._places(arguments, declared, file, at)
        for name, parameter in declared.items():
            if name in arguments:
                bound[name] = self._convert(parameter, arguments[name], places[name], caller)
            elif parameter.default is not None:
                default = parameter.default
                bound[name] = self._convert(parameter, default, default.at, scope)
            else:
                raise InvalidError(
                    f"parameter '{name}' has no default (it is declared at {parameter.name.at}); "
                    "give it a value under 'parameters' here",
                    at,
                )
        return scope

    def _places(
        self, arguments: Caseless[Any], declared: Caseless[Parameter], file: File, at: Location
    ) -> Caseless[Location]:
        """Where each argument is passed. All must be declared."""
        places = Caseless((name, values.place_of(name, at)) for name in arguments)
        for name, place in places.items():
            if name not in declared:
                remedy = suggest(name, declared, "parameters")
                raise InvalidError(f"{file.name} has no parameter '{name[:80]}'; {remedy}", place)
        return places

    def _untyped_defaults(self, scope: Scope) -> Members:
        node = scope.file.parameters
        if node is None or node.value is None:
            return Members((), scope.file.body.at)
        if scope.file.name not in self._defaults:
            self._defaults[scope.file.name] = syntax.form_of(node, self._budget)
        defaults = self._expander.value(self._defaults[scope.file.name], scope)
        if not isinstance(defaults, Members):
            raise values.wrong_shape(defaults, "'parameters'", "a list or a mapping", node.at)
        return defaults

    def _convert(self, parameter: Parameter, value: Any, at: Location, author: Scope) -> Any:
        """The value in its type. Templates among its items are found from its author's file."""
        self._budget.spend(limits.VALUE, at)
        value = parameters.convert(parameter, value, at, self._budget)
        kind = parameter.type.removesuffix("List")
        if kind not in parameters.ITEM_LISTS:
            return value
        single = kind == parameter.type
        expected = f"a {kind}" if single else f"a list of {kind}s"
        if not single and value == "":
            return Items((), at)
        if not isinstance(value, Members if single else Items):
            raise parameters.mismatch(parameter, value, expected, at)
        listed = Items([value] if single else value, value.at)
        items = self._long_items(listed, parameters.ITEM_LISTS[kind], author)
        keys = canonical.KIND_KEYS[kind]
        for item in items:
            if not isinstance(item, Members) or next(iter(item), None) not in keys:
                raise InvalidError(
                    f"parameter '{parameter.name}' takes {expected}; "
                    f"start this one with {'one of ' * (len(keys) > 1)}{', '.join(keys[:8])}",
                    values.place_of(item, at),
                )
        return items[0] if single and len(items) == 1 else items
