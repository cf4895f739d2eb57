"""From a file to a checked plan. Nothing here needs Redis or Celery."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeyard import formats, git
from pipeyard.errors import InvalidError
from pipeyard.pipeline import graph
from pipeyard.pipeline.model import Plan
from pipeyard.pipeline.protocols import Request
from pipeyard.pipeline.rules import apply_rules
from pipeyard.pipeline.travel import place_workspaces
from pipeyard.settings import Rule


def read_plan(
    file: Path,
    run_id: str,
    *,
    params: Mapping[str, str],
    source: Path | None = None,
    format_name: str | None = None,
    target: str | None = None,
) -> Plan:
    folder = file.absolute().parent.resolve()
    source = source.resolve() if source else git.find_top(folder) or folder
    reader = formats.get_format(formats.choose_format(file, format_name))
    plan = reader.read(Request(file, source, params, run_id))
    graph.Graph(plan).check()
    return plan if target is None else graph.select(plan, target)


def place(plan: Plan, rules: Sequence[Rule], *, on_fleet: bool) -> Plan:
    """The plan as it will run: with the rules applied, and its workspaces' moves."""

    def branch() -> str:
        named = plan.params.get("BRANCH_NAME", "").removesuffix("-dirty")
        return named or git.ask(Path(plan.source.folder), "branch", "--show-current") or ""

    return place_workspaces(apply_rules(plan, rules, branch), on_fleet=on_fleet)


def require_values(plan: Plan) -> None:
    if plan.missing:
        names = [missing.name for missing in plan.missing]
        flags = " ".join(f"-p {name}=VALUE" for name in names)
        verb = "has" if len(names) == 1 else "have"
        raise InvalidError(f"{', '.join(names)} {verb} no value; add {flags}", plan.missing[0].at)
