"""Reads a file's `parameters`, and gives each value its declared type."""

from typing import Any, NamedTuple

from pipeyard.errors import InvalidError, Location, suggest
from pipeyard.formats.azure.expressions import Caseless, to_text
from pipeyard.formats.azure.expressions.parsing import Constant, parse
from pipeyard.formats.azure.expressions.values import describe, to_number
from pipeyard.formats.azure.templates import limits, reading, syntax, values
from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import Node, Text

# The list that holds each kind of item, and so the templates that it may refer to.
ITEM_LISTS = {
    "step": "steps",
    "job": "jobs",
    "deployment": "jobs",
    "stage": "stages",
    "container": "containers",
}
RESOURCE_NAMES = ("environment", "filePath", "secureFile", "serviceConnection")
TEXT_TYPES = ("string", "number", "boolean", *RESOURCE_NAMES)
SHARED_TYPES = (
    *("string", "number", "boolean", "object", "stringList"),
    *(kind + suffix for kind in ITEM_LISTS for suffix in ("", "List")),
)
ROOT_TYPES = (*SHARED_TYPES, *RESOURCE_NAMES, "pool")
TEMPLATE_TYPES = (*SHARED_TYPES, "legacyObject")
KEYS = ("name", "displayName", "type", "default", "values")


class Parameter(NamedTuple):
    """`default` is None if a value is required."""

    name: Text
    type: str
    default: Any
    allowed: list[Any]


def declared(
    block: list[Node], types: tuple[str, ...], budget: limits.Budget
) -> Caseless[Parameter]:
    parameters: Caseless[Parameter] = Caseless()
    for node in block:
        parameter = _declaration(_constant(syntax.form_of(node, budget)), node.at, types)
        if parameter.name in parameters:
            raise InvalidError(
                f"parameter '{parameter.name}' is declared twice; remove one", parameter.name.at
            )
        parameters[parameter.name] = parameter
    return parameters


def _declaration(item: Any, at: Location, types: tuple[str, ...]) -> Parameter:
    if not isinstance(item, Members):
        raise values.wrong_shape(item, "a parameter", "a mapping with a name and a type", at)
    for key in item:
        if key not in KEYS:
            remedy = suggest(key, KEYS, "keys")
            raise InvalidError(f"unknown key '{key}' in a parameter; {remedy}", key.at)
    name = values.as_text(item.get("name"), "a parameter's name", at)
    if not name:
        raise InvalidError("the parameter has no 'name'; add it", at)
    kind = values.as_text(item.get("type", "string"), "'type'", at)
    if kind not in types:
        remedy = suggest(kind, types, "types")
        raise InvalidError(f"a parameter cannot have type '{kind}' here; {remedy}", kind.at)
    allowed = item.get("values") or []
    if not isinstance(allowed, list):
        raise values.wrong_shape(allowed, "'values'", "a list", at)
    if kind not in (*TEXT_TYPES, "stringList"):
        allowed = []
    parameter = Parameter(name, kind, item.get("default"), [])
    return parameter._replace(allowed=[_scalar(parameter, choice, at) for choice in allowed])


def _constant(form: syntax.Form | syntax.Directive) -> Any:
    """Azure folds ${{ 'text' }} into text as it reads, and allows no other expression here."""
    if isinstance(form, syntax.Fixed):
        return form.value
    if isinstance(form, syntax.ListForm):
        return Items(map(_constant, form.items), form.at)
    if isinstance(form, syntax.MappingForm):
        return Members(((_constant(k), _constant(v)) for k, v in form.entries), form.at)
    if isinstance(form, syntax.Expression):
        tree = parse(form.text).tree
        if isinstance(tree, Constant) and isinstance(tree.value, str):
            return Text.placed(tree.value, form.at)
    raise InvalidError(
        "${{ }} is not allowed in a parameter's declaration; use it where the parameter is used",
        form.at,
    )


def convert(parameter: Parameter, value: Any, at: Location, budget: limits.Budget) -> Any:
    """The value in the parameter's type. Steps, jobs and stages have only their scalars set."""
    if parameter.type in TEXT_TYPES:
        budget.spend(limits.VALUE + limits.CONTEXT * len(parameter.allowed), at)
        return _scalar(parameter, value, at)
    if parameter.type == "stringList":
        if not isinstance(value, Items):
            raise mismatch(parameter, value, "a list", at)
        budget.spend((limits.VALUE + limits.CONTEXT * len(parameter.allowed)) * len(value), at)
        return Items((_scalar(parameter, item, at) for item in value), value.at)
    if parameter.type == "object":
        return values.with_scalars(value, _typed, at, budget)
    return untyped(value, at, budget)


def untyped(value: Any, at: Location, budget: limits.Budget) -> Any:
    """The value with every scalar as text."""
    return values.with_scalars(value, lambda item, at: values.as_text(item, "", at), at, budget)


def _typed(value: Any, at: Location) -> Any:
    if not isinstance(value, reading.Unquoted):
        return Text.placed("", at) if value is None else value
    if value.isalpha():
        return value.lower() == "true"
    number = to_number(value)
    return values.as_text(value, "", at) if number is None else number


def _scalar(parameter: Parameter, value: Any, at: Location) -> Any:
    expected = {"number": "a number", "boolean": "true or false"}.get(parameter.type, "text")
    if isinstance(value, list | dict):
        raise mismatch(parameter, value, expected, at)
    result: Any = values.as_text(value, "", at)
    if parameter.type == "number":
        result = to_number(result) if result else None
    elif parameter.type == "boolean":
        result = {"true": True, "false": False}.get(result[:6].lower())
    if result is None:
        raise mismatch(parameter, value, expected, at)
    if parameter.allowed and result not in parameter.allowed:
        choices = ", ".join(to_text(choice)[:60] for choice in parameter.allowed[:24])
        more = ", ..." if len(parameter.allowed) > 24 else ""
        raise mismatch(parameter, value, f"one of {choices}{more}", at)
    return result


def mismatch(parameter: Parameter, value: Any, expected: str, at: Location) -> InvalidError:
    return InvalidError(
        f"parameter '{parameter.name}' must be {expected}, not {describe(value)} "
        f"(it is declared at {parameter.name.at})",
        at,
    )


def stand_in(parameter: Parameter) -> Any:
    """A neutral value for a required parameter that has none, so that checking can go on."""
    at = parameter.name.at
    if parameter.type in TEXT_TYPES:
        neutral = {"number": 0, "boolean": False}.get(parameter.type, Text.placed("", at))
        return parameter.allowed[0] if parameter.allowed else neutral
    return Members((), at) if parameter.type in ("object", "pool") else Items((), at)
