"""Expands a root file, and says through which includes an error was reached."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pipeyard.errors import InvalidError, Location, PipeyardError
from pipeyard.formats.azure.expressions import Caseless, to_text
from pipeyard.formats.azure.templates import limits, values
from pipeyard.formats.azure.templates.files import Files, OpenRepository
from pipeyard.formats.azure.templates.includes import Includer
from pipeyard.formats.yamlfile import Node
from pipeyard.pipeline.model import Missing

# A template that includes itself would otherwise give a hundred lines.
MAX_CHAIN_LINES = 12


class Expanded(NamedTuple):
    root: Node
    parameters: dict[str, str]
    """The root's values in effect, as -p would give them. Missing ones are left out."""
    missing: tuple[Missing, ...]
    included_from: Mapping[str, Location]
    """Where each template's file was first included."""


def expand(
    file: Path,
    source: Path,
    params: Mapping[str, str],
    predefined: Mapping[str, str],
    open_repository: OpenRepository,
) -> Expanded:
    """Expand `file`, of the repository at `source`. Params that it does not declare are ignored."""
    budget = limits.Budget()
    files = Files(file, source, open_repository, budget)
    includer = Includer(files, budget)
    at = files.root.body.at
    try:
        scope = includer.binder.root(files.root, Caseless(params), predefined)
        root = values.to_node(includer.pipeline(scope), at, budget)
        unset = {parameter.name for parameter in includer.binder.missing}
        given = {
            str(name): _as_given(value, at, budget)
            for name, value in scope.contexts["parameters"].items()
            if name not in unset
        }
    except RecursionError:
        error = InvalidError(
            "templates or their values are nested too deeply; flatten them, and if a template "
            "includes itself, end that with a condition",
            includer.open[-1][1] if includer.open else at,
        )
        raise _with_context(error, includer) from None
    except PipeyardError as error:
        raise _with_context(error, includer) from None
    return Expanded(root, given, tuple(includer.binder.missing), includer.included_from)


def _as_given(value: Any, at: Location, budget: limits.Budget) -> str:
    if isinstance(value, list | dict):
        # Counted first: steps that came from templates can share one long text many times.
        values.to_node(value, at, budget)
        return msgspec.json.encode(value, enc_hook=str).decode()
    return str(to_text(value))


def include_chain(expanded: Expanded | Mapping[str, Location], at: Location) -> str:
    """Lines to add to an error at `at`: one for each include that led to its file."""
    included_from = expanded.included_from if isinstance(expanded, Expanded) else expanded
    sites: list[Location] = []
    while (site := included_from.get(at.file)) and site not in sites:
        sites.append(site)
        at = site
    return _lines(sites)


def _lines(sites: list[Location]) -> str:
    lines = [f"included from {site}" for site in sites]
    if len(lines) > MAX_CHAIN_LINES:
        half = MAX_CHAIN_LINES // 2
        lines[half:-half] = [f"... {len(lines) - MAX_CHAIN_LINES} more"]
    return "".join(f"\n  {line}" for line in lines)


def _with_context(error: PipeyardError, includer: Includer) -> PipeyardError:
    context = _chain(error.at, includer) if error.at else ""
    if missing := includer.binder.missing:
        flags = " ".join(f"-p {parameter.name}=VALUE" for parameter in missing)
        context += f"\n  required parameters have no value, which may be the cause; give {flags}"
    error.args = (f"{error}{context}",)
    return error


def _chain(at: Location, includer: Includer) -> str:
    """The includes that are open are preferred: the first use of a template may have been fine."""
    names = [name for name, _ in includer.open]
    sites = [site for _, site in reversed(includer.open)]
    if at.file in names:
        return _lines(sites[names[::-1].index(at.file) :])
    # The innermost template has no name until it has been read.
    if names[-1:] == [""] and at.file != sites[0].file:
        return _lines(sites)
    return include_chain(includer.included_from, at)
