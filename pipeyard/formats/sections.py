"""Reads a YAML tree into typed sections, and describes the same sections as a JSON Schema.

A section's fields may be Node (as it is), Text, bool, int, a Literal, another section, a list, a
dict keyed by Text, a union of different shapes, or any of these under Annotated with a description
(a string) or a Scalar. A lone value stands for a list of one, and a null field for its default.
"""

import functools
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar

import msgspec

from pipeyard.errors import InvalidError, Location, suggest
from pipeyard.formats.yamlfile import Node, Text

S = TypeVar("S", bound="Section")
Reader = Callable[[Node, str], Any]

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SCALAR_TYPES = ["string", "number", "boolean"]


class Scalar(NamedTuple):
    """Converts a field's text. `parse` raises ValueError if the text is not `expected`."""

    parse: Callable[[Text], Any]
    expected: str


class Section(msgspec.Struct, kw_only=True):
    """A mapping with known keys."""

    at: Location
    ignored_prefix: ClassVar[str | None] = None
    """Keys that start with this are for the user's own YAML anchors."""

    @staticmethod
    def spellings(field: str) -> tuple[str, ...]:
        """The keys that set a field, the usual one first."""
        return (field.rstrip("_").replace("_", "-"),)


def read(node: Node, section: type[S], name: str = "the file") -> S:
    return typing.cast(S, _section_reader(section)(node, name))


def _unwrap(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """A hint's origin and arguments."""
    origin = typing.get_origin(hint) or hint
    return types.UnionType if origin is typing.Union else origin, typing.get_args(hint)


def _is_section(origin: Any) -> bool:
    return isinstance(origin, type) and issubclass(origin, Section)


def _fields(section: type[Section]) -> list[msgspec.structs.FieldInfo]:
    return [field for field in msgspec.structs.fields(section) if field.name != "at"]


def _reader(hint: Any) -> Reader:
    origin, arguments = _unwrap(hint)
    if origin is Annotated:
        scalars = [note for note in arguments[1:] if isinstance(note, Scalar)]
        return _scalar_reader(scalars[0]) if scalars else _reader(arguments[0])
    if origin is types.UnionType:
        read_value = _union_reader([kind for kind in arguments if kind is not types.NoneType])
        if types.NoneType not in arguments:
            return read_value
        return lambda node, name: None if node.value is None else read_value(node, name)
    if origin is Node:
        return lambda node, name: node
    if origin is list:
        return _list_reader(_reader(arguments[0]))
    if origin is dict:
        return _dict_reader(_reader(arguments[1]))
    if _is_section(origin):
        # Built on first use: most files use few of a format's sections.
        return lambda node, name: _section_reader(origin)(node, name)
    if origin is Literal:
        choices = {choice: choice for choice in arguments}
        return _scalar_reader(Scalar(choices.__getitem__, f"one of {', '.join(arguments)}"))
    if origin is bool:
        return _scalar_reader(Scalar(lambda text: FLAGS[text.lower()], "true or false"))
    if origin is int:
        return _scalar_reader(Scalar(int, "a whole number"))
    return _scalar_reader(Scalar(lambda text: text, "text"))


def _wrong_shape(node: Node, name: str, expected: str) -> InvalidError:
    if isinstance(node.value, dict):
        found = "a mapping (quote a value that holds ': ')"
    elif isinstance(node.value, list):
        found = "a list"
    else:
        found = f"'{node.value[:60]}'" if node.value else "empty"
    return InvalidError(f"{name} must be {expected}, not {found}", node.at)


def _scalar_reader(scalar: Scalar) -> Reader:
    def read_scalar(node: Node, name: str) -> Any:
        text = Text.placed("", node.at) if node.value is None else node.value
        if isinstance(text, Text):
            try:
                return scalar.parse(text)
            except (ValueError, KeyError):
                pass
        raise _wrong_shape(node, name, scalar.expected)

    return read_scalar


def _union_reader(options: list[Any]) -> Reader:
    readers: dict[type, Reader] = {}
    for option in options:
        origin, _ = _unwrap(option)
        shape = dict if _is_section(origin) else origin if origin in (list, dict) else Text
        readers[shape] = _reader(option)
    first = next(iter(readers.values()))
    return lambda node, name: readers.get(type(node.value), first)(node, name)


def _list_reader(read_item: Reader) -> Reader:
    def read_list(node: Node, name: str) -> list[Any]:
        if isinstance(node.value, dict):
            raise InvalidError(f"{name} must be a list; start each item with '- '", node.at)
        items = node.value if isinstance(node.value, list) else [node]
        return [read_item(item, f"an item of {name}") for item in items]

    return read_list


def _dict_reader(read_value: Reader) -> Reader:
    def read_dict(node: Node, name: str) -> dict[Text, Any]:
        if not isinstance(node.value, dict):
            raise _wrong_shape(node, name, "a mapping of names to values")
        return {key: read_value(value, f"'{key}'") for key, value in node.value.items()}

    return read_dict


@functools.cache
def _section_reader(section: type[Section]) -> Reader:
    fields = _fields(section)
    usual = {field.name: section.spellings(field.name)[0] for field in fields}
    required = [field.name for field in fields if field.required]
    by_key = {
        key: (field.name, _reader(field.type))
        for field in fields
        for key in section.spellings(field.name)
    }

    def read_section(node: Node, name: str) -> Section:
        if not isinstance(node.value, dict):
            raise _wrong_shape(node, name, f"a mapping with keys such as {usual[fields[0].name]}")
        values: dict[str, Any] = {}
        for key, child in node.value.items():
            if key not in by_key:
                if section.ignored_prefix and key.startswith(section.ignored_prefix):
                    continue
                remedy = suggest(key, usual.values(), "keys")
                raise InvalidError(f"unknown key '{key}' in {name}; {remedy}", key.at)
            field, read_field = by_key[key]
            if field in values:
                raise InvalidError(f"'{key}' is set twice, in two spellings; remove one", key.at)
            if child.value is not None:
                values[field] = read_field(child, f"'{key}'")
        for field in required:
            if field not in values:
                raise InvalidError(f"{name} has no '{usual[field]}'; add it", node.at)
        return section(at=node.at, **values)

    return read_section


def schema(hint: Any) -> dict[str, Any]:
    """The JSON Schema of what `read` accepts for a section, or for a field's type."""
    origin, arguments = _unwrap(hint)
    if origin is Annotated:
        converted = any(isinstance(note, Scalar) for note in arguments[1:])
        description = " ".join(note for note in arguments[1:] if isinstance(note, str))
        described = {"description": description} if description else {}
        return described | schema(Text if converted and arguments[0] is float else arguments[0])
    if origin is types.UnionType:
        options = [schema(option) for option in arguments if option is not types.NoneType]
        return {"anyOf": options} if len(options) > 1 else options[0]
    if origin is list:
        items = schema(arguments[0])
        return {"anyOf": [{"type": "array", "items": items}, {"type": SCALAR_TYPES}]}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema(arguments[1])}
    if _is_section(origin):
        return _section_schema(origin)
    if origin is Literal:
        return {"enum": list(arguments)}
    return {"type": {bool: "boolean", int: "integer"}.get(origin, [*SCALAR_TYPES, "null"])}


def _section_schema(section: type[Section]) -> dict[str, Any]:
    fields = {section.spellings(field.name)[0]: field for field in _fields(section)}
    return {
        "type": "object",
        "properties": {key: schema(field.type) for key, field in fields.items()},
        "patternProperties": {f"^{section.ignored_prefix}": {}} if section.ignored_prefix else {},
        "additionalProperties": False,
        "required": [key for key, field in fields.items() if field.required],
    }
