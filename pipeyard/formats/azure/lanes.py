"""Gives jobs their workspaces: one returns to that of an earlier job with its pool and demands.

A lane is a line of jobs that each come after the last, so parallel jobs never share one.
"""

import re

from msgspec.structs import replace

from pipeyard.formats.azure.steps import CHECKOUT
from pipeyard.pipeline.graph import Graph
from pipeyard.pipeline.model import Job, Plan


def assign_workspaces(plan: Plan) -> Plan:
    graph = Graph(plan)
    order = graph.in_order()
    position = {job: index for index, job in enumerate(order)}
    before: dict[str, int] = {}
    """A bit for each job that surely ends before this one starts."""
    for name in order:
        before[name] = 0
        for need in filter(position.__contains__, graph.needed_jobs(name)):
            before[name] |= before[need] | 1 << position[need]
    lanes: dict[object, dict[str, str]] = {}
    keys = {}
    # Of the jobs that could follow in one lane, those that check nothing out depend on it.
    for job in sorted(
        map(graph.job, order), key=lambda job: (before[job.id].bit_count(), _checks_out(job))
    ):
        ends = lanes.setdefault(_kind(job), {})
        free = [key for key, last in ends.items() if before[job.id] >> position[last] & 1]
        name = re.sub(r"[^\w.-]", "_", job.id)
        keys[job.id] = max(
            free, key=lambda key: position[ends[key]], default=f"{name[:60]}-{position[job.id]}"
        )
        ends[keys[job.id]] = job.id
    items = (
        replace(item, workspace=keys[item.id]) if isinstance(item, Job) else item
        for item in plan.items
    )
    return replace(plan, items=tuple(items))


def _kind(job: Job) -> object:
    image = job.spec.get("pool", {}).get("image")
    return job.queue, (job.pool or "").lower(), image, frozenset(job.demands.items())


def _checks_out(job: Job) -> bool:
    return any(step["task"] == CHECKOUT for step in job.spec.get("steps", []))
