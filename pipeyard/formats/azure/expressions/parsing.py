"""Turns an expression's text into a tree."""

import functools
import re
from typing import Any, NamedTuple

from pipeyard.formats.azure.expressions.functions import ARITY
from pipeyard.formats.azure.expressions.values import ExpressionError, to_number, to_version

# Azure's own limits.
MAX_DEPTH = 50
MAX_LENGTH = 21_000

TOKEN = re.compile(
    r"'[^']*(?:''[^']*)*'?|(?<![\w\])*])\.[0-9][^\s()\[\],]*|[-0-9][^\s()\[\],]*|[^\s()\[\],.]+|\S"
)
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
OPERATORS = {"==": "eq", "!=": "ne", "&&": "and", "||": "or", "!": "not"}
OPERATORS |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class Constant(NamedTuple):
    value: Any


class Context(NamedTuple):
    name: str


class Call(NamedTuple):
    name: str
    arguments: "tuple[Tree, ...]"


class Access(NamedTuple):
    """A chain of members. None stands for `*`."""

    target: "Tree"
    path: "tuple[Tree | None, ...]"


Tree = Constant | Context | Call | Access


class Parsed(NamedTuple):
    """A tree, with the names that its caller must supply: lower case -> as written."""

    tree: Tree
    contexts: dict[str, str]
    functions: dict[str, str]
    size: int


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Parsed:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"the expression is over {MAX_LENGTH:,} characters; split it up")
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        # Reversed, so that the next token is the last; '' marks the end.
        self._tokens = ["", *reversed(TOKEN.findall(text))]
        self._contexts: dict[str, str] = {}
        self._functions: dict[str, str] = {}

    def parse(self) -> Parsed:
        size = len(self._tokens)
        tree = self._expression(1)
        self._expect("", "remove it, or join the parts with a function such as and()")
        return Parsed(tree, self._contexts, self._functions, size)

    def _take(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found:
            self._tokens.pop()
        return found

    def _expect(self, token: str, remedy: str) -> None:
        if not self._take(token):
            raise _unexpected(self._tokens[-1], remedy)

    def _expression(self, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"the expression is nested over {MAX_DEPTH} deep; flatten it")
        token = self._tokens.pop()
        if not NAME.fullmatch(token):
            return Constant(_literal(token))
        name = token.lower()
        if name in ("true", "false"):
            return Constant(name == "true")
        target: Tree
        if self._take("("):
            target = self._call(token, depth)
        else:
            self._contexts[name] = token
            target = Context(name)
        path = self._path(depth)
        return Access(target, path) if path else target

    def _call(self, written: str, depth: int) -> Call:
        name = written.lower()
        self._functions[name] = written
        arguments = []
        if not self._take(")"):
            arguments.append(self._expression(depth + 1))
            while self._take(","):
                arguments.append(self._expression(depth + 1))
            self._expect(")", f"separate the arguments of {written} with ',' and end them with ')'")
        least, most = ARITY.get(name, (0, None))
        if len(arguments) < least or (most is not None and len(arguments) > most):
            count = f"at least {least}" if most is None else f"{least} to {most}"
            raise ExpressionError(
                f"{written} is given {len(arguments)} argument{'s' * (len(arguments) != 1)}; "
                f"give it {least if least == most else count}"
            )
        return Call(name, tuple(arguments))

    def _path(self, depth: int) -> tuple[Tree | None, ...]:
        path: list[Tree | None] = []
        while True:
            if self._take("["):
                path.append(None if self._take("*") else self._expression(depth + 1))
                self._expect("]", "close the index with ']'")
            elif not self._take("."):
                return tuple(path)
            elif self._take("*"):
                path.append(None)
            elif NAME.fullmatch(token := self._tokens.pop()):
                path.append(Constant(token))
            else:
                raise _unexpected(token, "follow '.' with a plain name, or write ['the-name']")


def _literal(token: str) -> Any:
    if token.startswith("'"):
        if token.count("'") % 2 or not token.endswith("'"):
            raise ExpressionError("a string is not closed; end it with ', and double any ' in it")
        return token[1:-1].replace("''", "'")
    value = None
    if token and token[0] in "-.0123456789":
        value = to_version(token) if token.count(".") > 1 else to_number(token)
    if value is None:
        raise _unexpected(token, "write a name, a call, a number or text in single quotes")
    return value


def _unexpected(token: str, remedy: str) -> ExpressionError:
    if not token:
        return ExpressionError(f"the expression ends too early; {remedy}")
    if token in OPERATORS:
        remedy = f"there are no operators, so call {OPERATORS[token]}()"
    return ExpressionError(f"unexpected '{token[:60]}' in the expression; {remedy}")
