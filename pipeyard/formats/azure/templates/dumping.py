"""Writes an expanded pipeline as YAML."""

import re

import yaml

from pipeyard.formats.yamlfile import NULLS, Node

STRING = "tag:yaml.org,2002:str"
NULL = "tag:yaml.org,2002:null"
# libyaml takes the width as a C int.
NO_FOLDING = 2**30


class _Dumper(yaml.CSafeDumper):
    """Every scalar is text to Azure, so only those that would read as null need quotes."""

    yaml_implicit_resolvers = {None: [(NULL, re.compile(rf"(?:{'|'.join(sorted(NULLS))})\Z"))]}


def dump(root: Node) -> str:
    """YAML that expands to the same tree."""
    return yaml.serialize(_convert(root), Dumper=_Dumper, allow_unicode=True, width=NO_FOLDING)


def _convert(node: Node) -> yaml.Node:
    if isinstance(node.value, dict):
        pairs = [(_scalar(key), _convert(value)) for key, value in node.value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs)
    if isinstance(node.value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", [_convert(item) for item in node.value])
    return yaml.ScalarNode(NULL, "") if node.value is None else _scalar(node.value)


def _scalar(text: str) -> yaml.ScalarNode:
    escaped = text.encode(errors="replace").decode().replace("${{", "${{ '${{' }}")
    return yaml.ScalarNode(STRING, escaped, style="|" if "\n" in text else None)
