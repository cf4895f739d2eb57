"""Pools, images and demands, as queues and worker capabilities."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pipeyard.errors import InvalidError
from pipeyard.formats.azure.definition import text_of
from pipeyard.formats.azure.specs import Pool
from pipeyard.formats.azure.variables import Variables
from pipeyard.formats.yamlfile import Node
from pipeyard.pipeline.model import DEFAULT_QUEUE

SKIP = "skip"
DEMAND = re.compile(r"\s*(\S+)(?:\s+-equals\s+(.*?))?\s*", re.IGNORECASE | re.DOTALL)
# What every agent has, under the names that workers use.
CAPABILITIES = {"agent.os": "os", "agent.name": "name", "agent.osarchitecture": "arch"}
ARCHITECTURES = {"x64": "x86_64", "arm64": "aarch64"}
FOREIGN_IMAGES = {"Windows": r"win|vs20", "macOS": r"mac|osx|xcode"}


class Place(NamedTuple):
    queue: str = DEFAULT_QUEUE
    demands: Mapping[str, str] = {}
    pool: str = ""
    image: str = ""
    foreign_system: str = ""
    """Windows or macOS, if the job is meant for one and no setting says where it goes."""
    is_skipped: bool = False


def read_pool(node: Node | None, inherited: Pool) -> Pool:
    if node is None or node.value is None:
        return inherited
    if not isinstance(node.value, dict):
        return Pool(name=text_of(node, "a pool"))
    # Pools of Microsoft's own have further keys, which only describe their hosted machines.
    keys = {str(key): value for key, value in node.value.items()}
    written = keys.get("demands", Node(None, node.at))
    demands = [
        text_of(each, "a demand")
        for each in (written.value if isinstance(written.value, list) else [written])
    ]
    for demand in filter(None, demands):
        if not DEMAND.fullmatch(re.sub(r"\$\([^()]*\)", "x", demand)) and not is_about_version(
            demand
        ):
            raise InvalidError(
                f"a demand must be NAME or NAME -equals VALUE, not '{demand}'", written.at
            )
    image = text_of(keys.get("vmImage") or keys.get("image"), "vmImage")
    return Pool(
        name=text_of(keys.get("name"), "a pool's name"),
        image=image,
        demands=tuple(filter(None, demands)),
    )


def is_about_version(demand: str) -> bool:
    return " -gtversion " in demand.lower()


def place(
    pool: Pool, variables: Variables, queues: Sequence[str], images: Mapping[str, str]
) -> Place:
    name, image = variables.resolve(pool.name), variables.resolve(pool.image)
    # Every hosted machine has the tools that a demand could ask for.
    demands = {} if image else _demands(pool, variables)
    by_name = {queue.lower(): queue for queue in queues}
    named = [*(demand for demand, value in demands.items() if not value), name.lower()]
    queue = next((by_name[word] for word in named if word in by_name), DEFAULT_QUEUE)
    if demands.get(queue.lower()) == "":
        del demands[queue.lower()]
    described = (
        image or demands.get("os", "") or (name if name.lower().startswith("hosted") else "")
    )
    mapped = (
        next(
            (to for glob, to in images.items() if fnmatchcase(described.lower(), glob.lower())),
            None,
        )
        if described
        else None
    )
    if mapped:
        return Place(
            queue if mapped == SKIP else mapped, demands, name, image, is_skipped=mapped == SKIP
        )
    foreign = (
        system
        for system, words in FOREIGN_IMAGES.items()
        if re.search(rf"(?<![a-z])(?:{words})", described.lower())
    )
    return Place(queue, demands, name, image, foreign_system=next(foreign, ""))


def _demands(pool: Pool, variables: Variables) -> dict[str, str]:
    demands = {}
    for found in filter(None, (DEMAND.fullmatch(variables.expand(each)) for each in pool.demands)):
        name, value = CAPABILITIES.get(found[1].lower(), found[1].lower()), found[2] or ""
        demands[name] = ARCHITECTURES.get(value.lower(), value) if name == "arch" else value
    return demands
