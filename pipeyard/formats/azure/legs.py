"""A job as it will run: alone, or as one leg of a matrix or one slice of `parallel`."""

import re
from collections.abc import Mapping, Sequence

import yaml
from msgspec.structs import replace

from pipeyard.errors import Location
from pipeyard.formats.azure import pools
from pipeyard.formats.azure.expressions import ExpressionError
from pipeyard.formats.azure.specs import Definition, RunSpec, Spec, spec_of, stored
from pipeyard.formats.azure.variables import Variables
from pipeyard.pipeline.model import DEFAULT_QUEUE, Job, Lock, Obstacle
from pipeyard.settings import FILE_NAME

DEFAULT_MINUTES = 60
MAX_LEGS = 1000
Legs = Mapping[str, Mapping[str, str]]


def timeout_of(spec: Spec, variables: Variables) -> float | None:
    return variables.number(spec.timeout_minutes, "timeoutInMinutes", DEFAULT_MINUTES) * 60 or None


def skip_reason(place: pools.Place) -> str:
    return f"{FILE_NAME} skips jobs for {place.image or place.demands.get('os') or place.pool}"


def foreign_message(job: str, place: pools.Place) -> str:
    wanted = place.image or place.demands.get("os") or place.pool
    return (
        f"'{job}' is meant for {place.foreign_system}; name the other jobs as TARGET, or under "
        f'[azure.images] in {FILE_NAME} map "{wanted}" to a queue or to "skip"'
    )


def placed(job: Job, spec: Spec, run: RunSpec, queues: Sequence[str]) -> Job:
    """With as much of its placement as is known before it is about to run."""
    variables = Variables(run)
    variables.define_what_is_known(spec.variables)
    place = pools.place(spec.pool, variables, queues, run.images)
    obstacles = job.obstacles
    timeout = None if "$" in spec.timeout_minutes else timeout_of(spec, variables)
    if place.is_skipped:
        spec, obstacles = replace(spec, skip=skip_reason(place)), ()
    elif place.foreign_system:
        obstacles = (
            Obstacle(foreign_message(job.id, place), job.at or Location(""), "machine"),
            *obstacles,
        )
    return replace(
        job,
        spec=stored(spec),
        queue=place.queue if job.queue == DEFAULT_QUEUE else job.queue,
        demands=dict(place.demands),
        pool=place.pool or None,
        obstacles=obstacles,
        timeout=timeout,
    )


def _make_legs(
    template: Job, legs: Legs, max_parallel: int, run: RunSpec, queues: Sequence[str]
) -> list[Job]:
    if len(legs) > MAX_LEGS:
        raise ExpressionError(f"'{template.id}' has {len(legs):,} legs; the limit is {MAX_LEGS:,}")
    spec = spec_of(template)
    limit = [Lock(f"parallel:{run.run[:8]}/{template.id}", max_parallel)] * (
        0 < max_parallel < len(legs)
    )
    made = []
    # A matrix with no legs still runs the job once.
    for position, (name, values) in enumerate((legs or {"job1": {}}).items(), 1):
        own = {
            "System.JobName": name,
            "System.JobDisplayName": f"{spec.name} {name}",
            "Agent.JobName": f"{spec.name} {name}",
            "System.JobPositionInPhase": str(position),
            "System.TotalJobsInPhase": str(max(1, len(legs))),
            **values,
        }
        # First as well as last, so that the job's own expressions can see the leg's values.
        definitions = [Definition(key, value) for key, value in own.items()]
        leg_spec = replace(
            spec, variables=(*definitions, *spec.variables, *definitions), output_prefix=f"{name}."
        )
        leg_id = f"{template.id}.{re.sub(r'[^ -~]', '_', name)}"
        leg = replace(
            template, id=leg_id, parent=template.id, needs=(), locks=(*template.locks, *limit)
        )
        made.append(placed(leg, leg_spec, run, queues))
    return made


def _slices(count: float) -> Legs:
    if count > MAX_LEGS:
        raise ExpressionError(f"'parallel' is {count:,.0f}; the limit is {MAX_LEGS:,}")
    return {f"job{number}": {} for number in range(1, int(count) + 1)}


def expand(
    template: Job, strategy: Spec, variables: Variables, run: RunSpec, queues: Sequence[str]
) -> list[Job]:
    if strategy.slices:
        legs = _slices(variables.number(strategy.slices, "'parallel'", 1))
    else:
        legs = _parse_matrix(
            variables.resolve(strategy.matrix)
            if strategy.matrix.lstrip().startswith("$")
            else strategy.matrix
        )
    max_parallel = int(variables.number(strategy.max_parallel, "maxParallel", 0))
    return _make_legs(template, legs, max_parallel, run, queues)


def _parse_matrix(text: str) -> Legs:
    """Azure takes JSON with either kind of quote, and YAML reads both."""
    try:
        # Aliases are not JSON, and could expand without bound.
        tokens = yaml.scan(text, yaml.CBaseLoader)
        parsed = (
            None
            if any(isinstance(token, yaml.AliasToken) for token in tokens)
            else yaml.load(text or "{}", yaml.BaseLoader)
        )
    except (yaml.YAMLError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict) or not all(
        isinstance(values, dict) and all(isinstance(value, str) for value in values.values())
        for values in parsed.values()
    ):
        raise ExpressionError(
            f'a matrix must be JSON such as {{"leg": {{"name": "value"}}}}, not {text[:200]}'
        )
    return parsed
