"""Checks and evaluates expressions."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pipeyard.errors import suggest
from pipeyard.formats.azure.expressions.functions import BUILT_IN, FUNCTIONS, MAX_TEXT, limit
from pipeyard.formats.azure.expressions.parsing import (
    Access,
    Call,
    Constant,
    Context,
    Parsed,
    Tree,
    parse,
)
from pipeyard.formats.azure.expressions.values import ExpressionError, to_number, to_text

# The work of one token and of one member of a list, counted in characters of text.
TOKEN_COST = 8
ITEM_COST = 32

Functions = Mapping[str, Callable[..., Any]]
NO_FUNCTIONS: Functions = {}


def check(text: str, contexts: Collection[str], functions: Collection[str] = ()) -> None:
    """Raise ExpressionError for bad syntax, an unknown name or a wrong number of arguments."""
    _check_names(parse(text), contexts, functions)


def evaluate(
    text: str,
    contexts: Mapping[str, Any],
    functions: Functions = NO_FUNCTIONS,
    spend: Callable[[int], None] | None = None,
) -> Any:
    """The value of an expression. `spend` is told of the work done, and raises to stop it."""
    parsed = parse(text)
    evaluator = _Evaluator(contexts, functions, spend)
    if not parsed.contexts.keys() <= evaluator.contexts.keys() or parsed.functions:
        _check_names(parsed, contexts, functions)
    evaluator.spend(parsed.size * TOKEN_COST)
    return evaluator.value(parsed.tree)


def _check_names(parsed: Parsed, contexts: Collection[str], functions: Collection[str]) -> None:
    for name, written in parsed.functions.items():
        if name not in BUILT_IN and not _among(name, functions):
            remedy = suggest(written, [*functions, *FUNCTIONS], "functions")
            raise ExpressionError(f"there is no function '{written}' here; {remedy}")
    for name, written in parsed.contexts.items():
        if name in contexts or _among(name, contexts):
            continue
        if name in BUILT_IN or _among(name, functions):
            raise ExpressionError(f"'{written}' is a function; call it as {written}(...)")
        remedy = suggest(written, contexts, "names")
        raise ExpressionError(
            f"there is no name '{written}' here (text goes in single quotes); {remedy}"
        )


def _among(name: str, names: Iterable[str]) -> bool:
    return name in map(str.lower, names)


class _Evaluator:
    def __init__(
        self, contexts: Mapping[str, Any], functions: Functions, spend: Callable[[int], None] | None
    ) -> None:
        self.contexts = {name.lower(): value for name, value in contexts.items()}
        self.spend = spend or self._spend_alone
        self._functions = functions
        self._spent = 0

    def _spend_alone(self, cost: int) -> None:
        self._spent += cost
        if self._spent > 4 * MAX_TEXT:
            raise ExpressionError("the expression handles too much text; make its values smaller")

    def value(self, tree: Tree) -> Any:
        if isinstance(tree, Constant):
            return tree.value
        if isinstance(tree, Access):
            return self._access(tree)
        if isinstance(tree, Context):
            return self.contexts[tree.name]
        return self._call(tree)

    def _argument(self, tree: Tree) -> Any:
        value = self.value(tree)
        if isinstance(value, str):
            # A brace may be a placeholder, which format fills far more slowly than it copies.
            self.spend(len(value) + ITEM_COST * (value.count("{") + value.count("}")))
        elif isinstance(value, list | Mapping):
            self.spend(len(value) * ITEM_COST)
        return value

    def _call(self, call: Call) -> Any:
        arguments = map(self._argument, call.arguments)
        function = BUILT_IN.get(call.name)
        if function is None:
            name = next(name for name in self._functions if name.lower() == call.name)
            return self._functions[name](*arguments)
        result = function.call(arguments) if function.lazy else function.call(*arguments)
        if isinstance(result, str):
            # Each line that convertToJson writes is a value that it visited.
            lines = result.count("\n") if call.name == "converttojson" else 0
            self.spend(len(result) + 4 * ITEM_COST * lines)
        elif isinstance(result, list):
            self.spend(len(result) * ITEM_COST)
        return result

    def _access(self, access: Access) -> Any:
        value = self.value(access.target)
        filtered = False
        for step in access.path:
            if step is None:
                value = _children(value if filtered else [value])
                filtered = True
            elif filtered:
                key = self._argument(step)
                value = [found for item in value if (found := _member(item, key)) is not None]
            else:
                value = _member(value, self._argument(step))
            if filtered:
                self.spend(len(value) * ITEM_COST)
        return value


def _children(parents: list[Any]) -> list[Any]:
    children: list[Any] = []
    for parent in parents:
        if isinstance(parent, list | Mapping):
            children += parent if isinstance(parent, list) else parent.values()
            limit(0, len(children))
    return children


def _member(value: Any, key: Any) -> Any:
    if isinstance(value, list):
        index = to_number(key)
        return value[int(index)] if index is not None and 0 <= index < len(value) else None
    if not isinstance(value, Mapping):
        return None
    if isinstance(key, str):
        return value.get(key)
    return None if isinstance(key, list | Mapping) else value.get(to_text(key))
