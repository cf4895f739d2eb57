"""Replaces `template:` and `extends:` with what they name, once a file's ${{ }} are evaluated."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipeyard.errors import InvalidError, Location, suggest
from pipeyard.formats.azure.expressions import Caseless
from pipeyard.formats.azure.templates import canonical, limits, values
from pipeyard.formats.azure.templates.binding import Binder
from pipeyard.formats.azure.templates.directives import Expander
from pipeyard.formats.azure.templates.files import File, Files, NoSuchTemplateError
from pipeyard.formats.azure.templates.scopes import Scope
from pipeyard.formats.azure.templates.syntax import Fixed, MappingForm
from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import Text

LISTS = ("stages", "jobs", "steps")
# The keys on the way from a deployment job to its steps.
HOOK_PATH = frozenset(
    ("strategy", "runOnce", "rolling", "canary", "on", "success", "failure")
) | frozenset(("preDeploy", "deploy", "routeTraffic", "postRouteTraffic"))
REFERENCE_KEYS = ("template", "parameters")


class Includer:
    def __init__(self, files: Files, budget: limits.Budget) -> None:
        self._files = files
        self._budget = budget
        self._expander = Expander(budget, self._variables_template)
        self.binder = Binder(budget, self._expander, self._long_items)
        self.included_from: dict[str, Location] = {}
        # An error leaves this as it was, which gives the error its chain of includes.
        self.open: list[tuple[str, Location]] = []

    def pipeline(self, scope: Scope) -> Members:
        """A root file, or a template that one extends."""
        expanded = self._expander.body(self._settled(scope), scope)
        self._files.declare(lambda: expanded.get("resources"))
        if "parameters" in expanded:
            at = expanded.key("parameters").at
            raise InvalidError("'parameters' cannot be computed; write it as a plain key", at)
        root = self._holder(expanded, scope, long=False)
        if "extends" not in root:
            return root
        at = root.key("extends").at
        with self._entered(root.pop("extends"), scope, at) as inner:
            base = self.pipeline(inner)
            for key, value in base.items():
                root[key] = _combined(root, key, value) if key in root else value
        return root

    def _settled(self, scope: Scope) -> MappingForm:
        """A root's body with `variables` and `resources` expanded, since all the rest sees them.

        Each may need the other, so the resources are expanded when a repository is first needed.
        """
        body = scope.file.body
        forms = {key.value: form for key, form in body.entries if isinstance(key, Fixed)}
        blocks: dict[str, Any] = {}

        @functools.cache
        def resources() -> Any:
            return self._expander.value(forms["resources"], scope) if "resources" in forms else None

        self._files.declare(resources)
        if "variables" in forms:
            blocks["variables"] = self._expander.variables(forms["variables"], scope)
        blocks["resources"] = resources()
        entries = [
            (key, Fixed(blocks[key.value], form.at))
            if isinstance(key, Fixed) and key.value in blocks
            else (key, form)
            for key, form in body.entries
        ]
        return body._replace(entries=entries)

    def _holder(self, holder: Members, scope: Scope, long: bool) -> Members:
        """A pipeline, stage, job or hook, with the templates in its lists included."""
        self._budget.spend(limits.VALUE * (len(holder) + 1), holder.at)
        result = Members(holder.items(), holder.at)
        if "variables" in holder:
            scope = scope.inner()
            block = Fixed(holder["variables"], holder.at)
            result["variables"] = self._expander.variables(block, scope)
        for key, value in holder.items():
            if key in LISTS and isinstance(value, Items):
                result[key] = self._items(value, key, scope, long)
            elif key in HOOK_PATH and isinstance(value, Members):
                result[key] = self._holder(value, scope, long)
        return result

    def _items(self, items: Items, holder: str, scope: Scope, long: bool) -> Items:
        self._budget.spend(limits.VALUE * (len(items) + 1), items.at)
        result = Items((), items.at)
        for item in items:
            if isinstance(item, Items):
                result += self._items(item, holder, scope, long)
            elif not isinstance(item, Members) or holder not in LISTS:
                result.append(item)
            elif "template" in item:
                with self._entered(item, scope, item.at) as inner:
                    result += self._items(self._content(inner, holder), holder, inner, long)
            else:
                whole = item if holder == "steps" else self._holder(item, scope, long)
                if long:
                    self._budget.spend(limits.VALUE * (len(whole) + 4), whole.at)
                result.append(canonical.long_form(whole, holder) if long else whole)
        return result

    def _long_items(self, items: Items, holder: str, scope: Scope) -> Items:
        return self._items(items, holder, scope, long=True)

    def _variables_template(self, reference: Members, scope: Scope) -> Items:
        with self._entered(reference, scope, reference.at) as inner:
            variables = self._content(inner, "variables")
        self._budget.spend(limits.VALUE * len(variables), reference.at)
        return variables

    def _content(self, scope: Scope, holder: str) -> Items:
        """The one list of a template."""
        body = self._expander.body(scope.file.body, scope)
        for key in body:
            if key != holder:
                raise InvalidError(
                    f"a template included under '{holder}' holds only 'parameters' and '{holder}'; "
                    f"move '{key[:80]}', or include the template elsewhere",
                    key.at,
                )
        content = body.get(holder)
        if holder == "variables" and isinstance(content, Members):
            return canonical.variable_list(content)
        if values.is_empty(content):
            return Items((), body.at)
        if not isinstance(content, Items):
            raise values.wrong_shape(content, f"'{holder}'", "a list", body.at)
        return content

    @contextmanager
    def _entered(self, reference: Any, caller: Scope, at: Location) -> Iterator[Scope]:
        """The scope of the template that a reference names, with its parameters bound."""
        path, arguments = _reference(reference, at)
        site = reference.key("template").at
        self._budget.spend(limits.INCLUDE + len(path), site)
        if len(self.open) >= limits.MAX_LEVELS:
            raise InvalidError(
                f"templates are nested over {limits.MAX_LEVELS} deep, which is Azure's limit; "
                f"if '{path[:200]}' includes itself, end that with a condition",
                site,
            )
        self.open.append(("", site))
        file = self._find(path, caller.file, site)
        self.open[-1] = (file.name, site)
        if file is not self._files.root:
            self.included_from.setdefault(file.name, site)
        yield self.binder.template(file, arguments, caller, site)
        self.open.pop()

    def _find(self, path: Text, beside: File, site: Location) -> File:
        try:
            return self._files.find(path, beside, site)
        except NoSuchTemplateError:
            # A reference that came in an untyped parameter may mean a file beside its author.
            author = self._files.by_name.get(site.file, beside)
            if author is beside:
                raise
        return self._files.find(path, author, site)


def _reference(reference: Any, at: Location) -> tuple[Text, Caseless[Any]]:
    if not isinstance(reference, Members) or "template" not in reference:
        raise InvalidError("'extends' names no template; write 'template: FILE' under it", at)
    for key in reference:
        if key not in REFERENCE_KEYS:
            remedy = suggest(key, REFERENCE_KEYS, "keys")
            raise InvalidError(f"unknown key '{key[:80]}' beside 'template'; {remedy}", key.at)
    path = values.as_text(reference["template"], "'template'", at)
    if not path:
        raise InvalidError("'template' is empty; give it a file's path", at)
    arguments = reference.get("parameters")
    if not values.is_empty(arguments) and not isinstance(arguments, Members):
        raise values.wrong_shape(arguments, "'parameters'", "a mapping of names to values", at)
    return path, Caseless(arguments or {})


def _combined(root: Members, key: Text, base: Any) -> Members:
    """The resources of a pipeline and of the template that it extends. No other key is shared."""
    own = root[key]
    if key != "resources" or not isinstance(own, Members) or not isinstance(base, Members):
        raise InvalidError(
            f"'{key}' is also set at {root.key(key).at}, in the file that extends this one; "
            "keep one of them",
            key.at,
        )
    merged = Members(own.items(), own.at)
    for kind, listed in base.items():
        first = own.get(kind)
        both = isinstance(first, Items) and isinstance(listed, Items)
        merged[kind] = Items([*own[kind], *listed], listed.at) if both else first or listed
    return merged
