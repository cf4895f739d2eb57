"""Finds the ${{ }} in a file. Every one must parse, even in a branch that is never taken."""

import re
from typing import Any, NamedTuple

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.azure.expressions import ExpressionError
from pipeyard.formats.azure.expressions.functions import BUILT_IN
from pipeyard.formats.azure.expressions.parsing import parse
from pipeyard.formats.azure.templates import limits
from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import Node, Text

# A }} inside a string does not close the expression.
BODY = re.compile(r"((?:[^'}]++|'[^']*+'|\}(?!\}))*+)\}\}")
DIRECTIVE = re.compile(r"(if|elseif|else|each|insert)(?:\s+(.*)|(?=\()(.*))?", re.DOTALL)
EACH = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)\s+in\s+(.+)", re.DOTALL)
# The first key of a mapping whose `variables` later expressions in it can see.
VARIABLE_OWNERS = ("stage", "job", "deployment")


class Fixed(NamedTuple):
    """A value with no ${{ }} anywhere in it."""

    value: Any
    at: Location


class Expression(NamedTuple):
    text: str
    at: Location


class Interpolation(NamedTuple):
    parts: list[str | Expression]
    at: Location


class Directive(NamedTuple):
    word: str
    argument: Expression
    loop_name: str
    at: Location


class ListForm(NamedTuple):
    items: "list[Form]"
    at: Location


class MappingForm(NamedTuple):
    entries: "list[Entry]"
    owns_variables: bool
    at: Location


Scalar = Fixed | Expression | Interpolation
Form = Scalar | ListForm | MappingForm
Entry = tuple[Scalar | Directive, Form]


def form_of(node: Node, budget: limits.Budget) -> Form:
    if isinstance(node.value, dict):
        entries = entries_of(node.value, budget)
        owner = next(iter(node.value), None) in VARIABLE_OWNERS
        fixed = [
            (key.value, form.value)
            for key, form in entries
            if isinstance(key, Fixed) and isinstance(form, Fixed)
        ]
        if len(fixed) == len(entries):
            return Fixed(Members(fixed, node.at), node.at)
        return MappingForm(entries, owner, node.at)
    if isinstance(node.value, list):
        forms = [form_of(item, budget) for item in node.value]
        values = [form.value for form in forms if isinstance(form, Fixed)]
        if len(values) == len(forms):
            return Fixed(Items(values, node.at), node.at)
        return ListForm(forms, node.at)
    form = _scalar(Text.placed("", node.at) if node.value is None else node.value, budget)
    if isinstance(form, Directive):
        raise InvalidError(
            f"'{form.word}' must be a key; end it with ':' and indent its body below", node.at
        )
    return form


def entries_of(mapping: dict[Text, Node], budget: limits.Budget) -> list[Entry]:
    return [(_scalar(key, budget), form_of(value, budget)) for key, value in mapping.items()]


def _scalar(text: Text, budget: limits.Budget) -> Scalar | Directive:
    if "${{" not in text:
        return Fixed(text, text.at)
    parts: list[str | Expression] = []
    position = 0
    while (start := text.find("${{", position)) >= 0:
        match = BODY.match(text, start + 3)
        if not match:
            raise InvalidError("a ${{ is not closed; end it with }}, and check its quotes", text.at)
        body = match[1].strip()
        budget.spend(limits.EXPRESSION + limits.PARSED_CHARACTER * len(body), text.at)
        if start == 0 and match.end() == len(text):
            return _directive(body, text.at) or _expression(body, text.at)
        if DIRECTIVE.fullmatch(body):
            raise InvalidError(
                "a directive must be a whole key, and cannot be inside text; use iif() here",
                text.at,
            )
        parts += [text[position:start], _expression(body, text.at)]
        position = match.end()
    return Interpolation([*parts, text[position:]], text.at)


def _expression(text: str, at: Location) -> Expression:
    expression = Expression(text, at)
    try:
        parse(text)
    except ExpressionError as error:
        raise explain(error, expression) from None
    return expression


def explain(error: ExpressionError, expression: Expression) -> InvalidError:
    text = " ".join(expression.text[:400].split())
    shown = text if len(text) <= 100 else f"{text[:97]}..."
    return InvalidError(f"in ${{{{ {shown} }}}}: {error}", expression.at)


def _directive(body: str, at: Location) -> Directive | None:
    match = DIRECTIVE.fullmatch(body)
    if not match:
        return None
    word, rest = match[1], match[2] or match[3] or ""
    if word in ("else", "insert"):
        if rest:
            remedy = "write 'elseif' as one word" if rest.startswith("if") else "remove the rest"
            raise InvalidError(f"'{word}' takes nothing after it; {remedy}", at)
        return Directive(word, Expression("true", at), "", at)
    if word != "each":
        if not rest:
            raise InvalidError(f"'{word}' has no condition; add one", at)
        return Directive(word, _expression(rest, at), "", at)
    loop = EACH.fullmatch(rest)
    if not loop:
        raise InvalidError("this loop is incomplete; write ${{ each NAME in VALUE }}", at)
    if loop[1].lower() in BUILT_IN:
        raise InvalidError(f"'{loop[1]}' is a function; give the loop another name", at)
    return Directive(word, _expression(loop[2], at), loop[1].lower(), at)
