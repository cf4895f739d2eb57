"""Reads one job or deployment into the plan's items."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from pipeyard.errors import InvalidError
from pipeyard.formats.azure import conditions, definition, legs, pools
from pipeyard.formats.azure.definition import switch_of, text_of
from pipeyard.formats.azure.expressions import ExpressionError
from pipeyard.formats.azure.resources import Declarations, Resources
from pipeyard.formats.azure.specs import Definition, Pool, RunSpec, Spec, StepSpec, spec_of, stored
from pipeyard.formats.azure.steps import CHECKOUT, StepReader
from pipeyard.formats.azure.variables import TRUE_WORDS, Variables
from pipeyard.formats.yamlfile import Node
from pipeyard.pipeline.model import Job, Obstacle, Scope, Step, When, encode
from pipeyard.pipeline.protocols import Request

HOOKS = {
    "preDeploy": "pre_deploy",
    "deploy": "deploy",
    "routeTraffic": "route_traffic",
    "postRouteTraffic": "post_route_traffic",
}


class Surround(NamedTuple):
    """What a job inherits."""

    stage: str
    parent: str
    declared: Declarations
    pool: Pool


class JobReader:
    def __init__(self, request: Request, resources: Resources, run: RunSpec) -> None:
        self._request, self._resources, self._run = request, resources, run
        self.notes: list[str] = []
        self.locked_groups: list[str] = []

    def read(
        self, written: definition.Job, name: str, needs: tuple[str, ...], around: Surround
    ) -> list[Job | Scope]:
        declared = around.declared + self._resources.variables(written.variables)
        self.locked_groups += declared.locked_groups
        conditions.check(written.condition or "", written.at)
        spec = Spec(
            kind="job",
            name=name,
            stage=around.stage,
            condition=written.condition or "",
            variables=(*_own_names(written, name), *declared.definitions),
            pool=pools.read_pool(written.pool, around.pool),
            clean=_cleaning(written.workspace),
            container=self._resources.container(written.container),
            services={
                str(key): self._resources.container(each) for key, each in written.services.items()
            },
            timeout_minutes=written.timeout_in_minutes or "",
            cancel_minutes=written.cancel_timeout_in_minutes or "",
            continue_on_error=switch_of(written.continue_on_error or "", "continueOnError"),
        )
        job = Job(
            id=f"{around.parent}.{name}".removeprefix("."),
            parent=around.parent,
            needs=needs,
            when="ask",
            at=written.at,
            cleans_up=is_unconditional(spec.condition),
            allow_failure=spec.continue_on_error.lower() in TRUE_WORDS,
            obstacles=tuple(declared.obstacles),
            uses_engine=bool(spec.container or spec.services),
            has_services=bool(spec.services),
        )
        strategy = written.strategy or definition.Strategy(at=written.at)
        _refuse_misplaced(written, strategy)
        self.notes += _unheeded(spec)
        # An agentless job has no files.
        implied = {} if spec.pool.name.lower() == "server" else {CHECKOUT: "self"}
        try:
            if written.deployment is not None:
                return self._deployment(job, spec, strategy)
            job, spec = self._with_steps(job, spec, written.steps or [], implied)
            return self._with_strategy(job, spec, strategy)
        except ExpressionError as error:
            raise InvalidError(str(error), written.at) from None

    def _with_steps(
        self, job: Job, spec: Spec, nodes: list[Node], implied: dict[str, str]
    ) -> tuple[Job, Spec]:
        reader = StepReader(self._request.settings.azure.tasks, self._resources.repository)
        steps = reader.read(nodes, implied)
        self.notes += reader.notes
        # A job gets only the secrets that its text mentions.
        text = encode(
            [
                steps,
                spec.container,
                spec.services,
                self._run.containers,
                [each.value for each in spec.variables],
            ]
        )
        mentioned = text.decode().lower()
        kept = [
            each for each in spec.variables if not each.secret or each.name.lower() in mentioned
        ]
        secrets = tuple(each.name for each in kept if each.secret)
        shown = tuple(_shown(step, secrets) for step in steps)
        job = replace(job, steps=shown, obstacles=(*job.obstacles, *reader.obstacles))
        return job, replace(spec, steps=tuple(steps), variables=tuple(kept))

    def _with_strategy(
        self, job: Job, spec: Spec, strategy: definition.Strategy
    ) -> list[Job | Scope]:
        if strategy.matrix and strategy.parallel:
            raise InvalidError("a strategy has either 'matrix' or 'parallel'", strategy.at)
        if not strategy.matrix and not strategy.parallel:
            return [self._placed(job, spec)]
        matrix = strategy.matrix.value if strategy.matrix else None
        own = Spec(
            kind="legs",
            name=spec.name,
            variables=spec.variables,
            matrix=matrix
            if isinstance(matrix, str)
            else json.dumps(_matrix(strategy.matrix), ensure_ascii=False),
            slices=strategy.parallel or "",
            max_parallel=strategy.max_parallel or "",
        )
        scope = _scope_in_place_of(job, own)
        template = replace(job, spec=stored(spec), needs=())
        if "$" in f"{matrix if isinstance(matrix, str) else ''}{own.slices}{own.max_parallel}":
            return [replace(scope, template=replace(template, pool=spec.pool.name or None))]
        return [
            scope,
            *legs.expand(template, own, Variables(self._run), self._run, self._request.queues),
        ]

    def _deployment(self, job: Job, spec: Spec, strategy: definition.Strategy) -> list[Job | Scope]:
        """Each hook is a job of its own. A deployment that only deploys is just that job."""
        spec = replace(spec, output_prefix=f"{spec.name}.")
        if not (once := strategy.run_once):
            if not (strategy.rolling or strategy.canary):
                raise InvalidError("a deployment needs 'strategy: runOnce:'", strategy.at)
            problem = Obstacle("of deployment strategies only runOnce is supported", strategy.at)
            return [self._placed(replace(job, obstacles=(*job.obstacles, problem)), spec)]
        outcomes = once.on or definition.Outcomes(at=once.at)
        hooks: list[tuple[str, When, definition.Hook | None]] = [
            *((name, "success", getattr(once, field)) for name, field in HOOKS.items()),
            ("onSuccess", "success", outcomes.success),
            ("onFailure", "failure", outcomes.failure),
        ]
        made: list[Job] = []
        present = [(name, when, hook) for name, when, hook in hooks if hook]
        for name, when, hook in present:
            own = replace(spec, pool=pools.read_pool(hook.pool, spec.pool))
            each = job
            if len(present) > 1:
                needs = tuple(
                    earlier.id for earlier in made if not earlier.id.endswith(".onSuccess")
                )[-1:]
                each = replace(job, id=f"{job.id}.{name}", parent=job.id, needs=needs, when=when)
            implied = {"download": "current"} if name == "deploy" else {}
            each = self._placed(*self._with_steps(each, own, hook.steps, implied))
            made.append(replace(each, when="ask") if spec_of(each).skip else each)
        if len(present) == 1:
            return [*made]
        own = Spec(kind="hooks", name=spec.name, condition=spec.condition, variables=spec.variables)
        return [_scope_in_place_of(job, own), *made]

    def _placed(self, job: Job, spec: Spec) -> Job:
        return legs.placed(job, spec, self._run, self._request.queues)


def _scope_in_place_of(job: Job, spec: Spec) -> Scope:
    return Scope(
        id=job.id, parent=job.parent, needs=job.needs, when="ask", at=job.at, spec=stored(spec)
    )


def is_unconditional(condition: str) -> bool:
    return re.sub(r"\s", "", condition).lower() == "always()"


def _refuse_misplaced(written: definition.Job, strategy: definition.Strategy) -> None:
    if written.deployment is None:
        if strategy.run_once or strategy.rolling or strategy.canary:
            raise InvalidError(
                "this strategy is a deployment's; write 'deployment:' for 'job:'", strategy.at
            )
    elif written.steps or strategy.matrix or strategy.parallel:
        raise InvalidError(
            "a deployment has no 'steps', 'matrix' or 'parallel' of its own; "
            "put its steps under strategy.runOnce.deploy",
            written.at,
        )


def _cleaning(workspace: definition.Workspace | None) -> str:
    clean = workspace and workspace.clean
    if clean and "$" not in clean and clean.lower() not in ("outputs", "resources", "all"):
        raise InvalidError(f"'clean' must be outputs, resources or all, not '{clean}'", clean.at)
    return clean or ""


def _unheeded(spec: Spec) -> Iterator[str]:
    for demand in spec.pool.demands:
        if pools.is_about_version(demand):
            yield f"the demand '{demand}' is not checked"
    if any(
        (each.name.lower(), each.value.lower()) == ("process.clean", "false")
        for each in spec.variables
    ):
        yield "process.clean has no effect: a job's processes end with it, so use a container"


def _own_names(written: definition.Job, name: str) -> list[Definition]:
    names = {
        "System.PhaseName": name,
        "System.JobName": "__default",
        "System.JobDisplayName": written.display_name or name,
        "Agent.JobName": written.display_name or name,
        "System.JobPositionInPhase": "1",
        "System.TotalJobsInPhase": "1",
    }
    if environment := written.environment:
        if isinstance(environment.value, dict):
            environment = next(
                (node for key, node in environment.value.items() if key == "name"), environment
            )
        names["Environment.Name"] = str(environment.value).partition(".")[0]
        names["Strategy.Name"] = "runOnce"
    return [Definition(key, str(value)) for key, value in names.items()]


def _matrix(node: Node | None) -> dict[str, dict[str, str]]:
    if node is None:
        return {}
    if not isinstance(node.value, dict):
        raise InvalidError("'matrix' must be a mapping of legs, each with its variables", node.at)
    found = {}
    for leg, values in node.value.items():
        if not isinstance(values.value, dict | None):
            raise InvalidError(f"the leg '{leg}' must be a mapping of variables", values.at)
        found[str(leg)] = {
            str(name): str(text_of(each, f"'{name}'"))
            for name, each in (values.value or {}).items()
        }
    return found


def _shown(step: StepSpec, secrets: tuple[str, ...]) -> Step:
    """The step as `show` prints it. Its macros are expanded only when it runs."""
    arguments = [f"{name}={value}" for name, value in step.inputs.items() if name != "script"]
    return Step(
        name=step.title,
        script=step.inputs.get("script"),
        args=(step.task, *arguments),
        env=step.env,
        secrets=secrets,
    )
