"""Evaluates the ${{ }} of one file: expressions, if, each and insert.

Items and entries are produced one at a time, so that each variable is defined before the
expression after it is evaluated.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pipeyard.errors import InvalidError, Location
from pipeyard.formats.azure.expressions import Caseless, ExpressionError, evaluate, is_true, to_text
from pipeyard.formats.azure.templates import limits, reading, syntax, values
from pipeyard.formats.azure.templates.scopes import Scope
from pipeyard.formats.azure.templates.syntax import (
    Directive,
    Entry,
    Expression,
    Fixed,
    Form,
    Interpolation,
    ListForm,
    MappingForm,
)
from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import Text

Pairs = Iterator[tuple[Text, Any]]
IncludeVariables = Callable[[Members, Scope], list[Any]]


class _Chain:
    """The state of if, elseif and else in one list or mapping. None is outside any chain."""

    taken: bool | None = None


class Expander:
    def __init__(self, budget: limits.Budget, include_variables: IncludeVariables) -> None:
        self._budget = budget
        self._include_variables = include_variables

    def value(self, form: Form, scope: Scope) -> Any:
        self._budget.spend(limits.VALUE, form.at)
        if isinstance(form, Fixed):
            return form.value
        if isinstance(form, Expression):
            return values.placed(self._evaluate(form, scope), form.at, self._budget)
        if isinstance(form, Interpolation):
            parts = [p if isinstance(p, str) else self._text(p, scope) for p in form.parts]
            self._budget.spend(sum(map(len, parts)), form.at)
            return Text.placed("".join(parts), form.at)
        if isinstance(form, ListForm):
            return Items(self._items(form.items, scope), form.at)
        if form.owns_variables:
            return self.body(form, scope.inner())
        return self._members(self._pairs(form.entries, scope), form.at)

    def body(self, form: MappingForm, scope: Scope) -> Members:
        """A file, a stage or a job, whose variables are added to the scope."""
        return self._members(self._pairs(form.entries, scope, owner=True), form.at)

    def variables(self, form: Form, scope: Scope) -> Any:
        """A `variables` block with its templates included, each variable defined in the scope."""
        if isinstance(form, ListForm):
            return Items(self._define_items(self._items(form.items, scope), scope), form.at)
        if isinstance(form, MappingForm):
            pairs = self._pairs(form.entries, scope)
            return self._members(self._define_pairs(pairs, scope), form.at)
        block = self.value(form, scope)
        if isinstance(block, Items):
            return Items(self._define_items(block, scope), block.at)
        if isinstance(block, Members):
            return Members(self._define_pairs(iter(block.items()), scope), block.at)
        return block

    def _define_items(self, items: Iterable[Any], scope: Scope) -> Iterator[Any]:
        for item in items:
            if isinstance(item, Members) and "template" in item:
                yield from self._include_variables(item, scope)
                continue
            if isinstance(item, Members) and "name" in item:
                self._define(
                    values.as_text(item["name"], "'name'", item.at), item.get("value"), scope
                )
            yield item

    def _define_pairs(self, pairs: Pairs, scope: Scope) -> Pairs:
        for name, value in pairs:
            self._define(name, value, scope)
            yield name, value

    def _define(self, name: Text, value: Any, scope: Scope) -> None:
        self._budget.spend(limits.VALUE + len(name), name.at)
        scope.variables.own[name] = values.as_text(value, f"variable '{name[:80]}'", name.at)

    def _evaluate(self, expression: Expression, scope: Scope) -> Any:
        spend, at = self._budget.spend, expression.at
        spend(limits.EXPRESSION + limits.CONTEXT * len(scope.contexts), at)
        try:
            return evaluate(expression.text, scope.contexts, spend=lambda cost: spend(cost, at))
        except ExpressionError as error:
            raise syntax.explain(error, expression) from None

    def _text(self, expression: Expression, scope: Scope) -> str:
        try:
            return to_text(self._evaluate(expression, scope))
        except ExpressionError as error:
            raise syntax.explain(error, expression) from None

    def _members(self, pairs: Pairs, at: Location) -> Members:
        members = Members((), at)
        seen: dict[str, Text] = {}
        for key, value in pairs:
            self._budget.spend(len(key), key.at)
            reading.claim(key, seen)
            members[key] = value
        return members

    def _pairs(self, entries: list[Entry], scope: Scope, owner: bool = False) -> Pairs:
        chain = _Chain()
        for key, form in entries:
            if isinstance(key, Directive):
                for inner in self._runs(key, chain, scope):
                    yield from self._merged(key, form, inner, owner)
                continue
            name = key.value if isinstance(key, Fixed) else self._key(key, scope)
            expand = self.variables if owner and name == "variables" else self.value
            yield name, expand(form, scope)

    def _key(self, key: Expression | Interpolation, scope: Scope) -> Text:
        return values.as_text(self.value(key, scope), "a key", key.at)

    def _merged(self, directive: Directive, form: Form, scope: Scope, owner: bool) -> Pairs:
        """The entries that a directive's body adds to the mapping around it."""
        if isinstance(form, MappingForm):
            yield from self._pairs(form.entries, scope, owner)
            return
        value = self.value(form, scope)
        if isinstance(value, Members):
            entries: list[Entry] = [(Fixed(k, k.at), Fixed(v, k.at)) for k, v in value.items()]
            yield from self._pairs(entries, scope, owner)
        elif value is not None and (value != "" or directive.word == "insert"):
            name = f"the body of '{directive.word}' in a mapping"
            raise values.wrong_shape(value, name, "a mapping", form.at)

    def _items(self, forms: list[Form], scope: Scope) -> Iterator[Any]:
        chain = _Chain()
        for form in forms:
            if isinstance(form, MappingForm) and (directives := _list_directives(form)):
                for directive, body in directives:
                    yield from self._spliced(directive, body, self._runs(directive, chain, scope))
            elif isinstance(form, Expression):
                yield from self._flattened(form, scope)
            elif (value := self.value(form, scope)) != {} or isinstance(form, Fixed):
                yield value

    def _spliced(self, directive: Directive, body: Form, runs: Iterator[Scope]) -> Iterator[Any]:
        """The items that a directive's body adds to the list around it."""
        if _is_mapping(body):
            owner = isinstance(body, MappingForm) and body.owns_variables
            scopes = (scope.inner() if owner else scope for scope in runs)
            pairs = (pair for s in scopes for pair in self._merged(directive, body, s, owner))
            if item := self._members(pairs, body.at):
                yield item
            return
        for scope in runs:
            if isinstance(body, ListForm):
                yield from self._items(body.items, scope)
            elif not (isinstance(body, Fixed) and body.value == ""):
                yield from self._flattened(body, scope)

    def _flattened(self, form: Form, scope: Scope) -> list[Any]:
        value = self.value(form, scope)
        if isinstance(value, list):
            self._budget.spend(limits.VALUE * len(value), form.at)
            return value
        return [] if value is None else [value]

    def _runs(self, directive: Directive, chain: _Chain, scope: Scope) -> Iterator[Scope]:
        """The scope of each time that a directive's body is used."""
        word = directive.word
        self._budget.spend(limits.VALUE, directive.at)
        if word in ("each", "insert"):
            chain.taken = None
            yield from self._loop(directive, scope) if word == "each" else [scope]
            return
        if word != "if" and chain.taken is None:
            raise InvalidError(
                f"'{word}' follows no 'if'; put it after an if or elseif at the same indentation, "
                "with no each or insert between them",
                directive.at,
            )
        settled = word != "if" and chain.taken
        chosen = not settled and is_true(self._evaluate(directive.argument, scope))
        chain.taken = None if word == "else" else settled or chosen
        if chosen:
            yield scope

    def _loop(self, directive: Directive, scope: Scope) -> Iterator[Scope]:
        name, at = directive.loop_name, directive.at
        if name in scope.contexts:
            raise InvalidError(f"'{name}' is already in use; give the loop another name", at)
        collection = self.value(directive.argument, scope)
        if isinstance(collection, Members):
            collection = (Caseless(key=key, value=value) for key, value in collection.items())
        elif values.is_empty(collection):
            return
        elif not isinstance(collection, list):
            found = to_text(collection)[:60]
            raise InvalidError(f"'each' cannot walk '{found}'; give it a list or a mapping", at)
        for item in collection:
            self._budget.spend(limits.EXPRESSION, at)
            yield scope.naming(name, item)


def _is_mapping(form: Form) -> bool:
    return isinstance(form, MappingForm) or (
        isinstance(form, Fixed) and isinstance(form.value, dict)
    )


def _list_directives(item: MappingForm) -> list[tuple[Directive, Form]]:
    """The directives of an item that stands for other items, rather than for one mapping."""
    directives = []
    for key, body in item.entries:
        if not isinstance(key, Directive) or key.word == "insert":
            return []
        directives.append((key, body))
    if len(directives) > 1 and any(_is_mapping(body) for _, body in directives):
        return []
    return directives
