"""The graphs that are timed."""

import random
from collections.abc import Callable
from dataclasses import dataclass

Graph = dict[str, list[str]]
"""Each job's needs. A job is listed after all of them, so drivers can submit in one pass."""

LAYER_WIDTH = 20
MOST_PARENTS = 3


@dataclass(frozen=True)
class Shape:
    label: str
    graph: Graph


def chain(size: int, seed: int) -> Graph:
    return {f"j{n}": [f"j{n - 1}"] if n else [] for n in range(size)}


def fan(size: int, seed: int) -> Graph:
    middle = {f"j{n}": ["first"] for n in range(size)}
    return {"first": [], **middle, "last": list(middle)}


def layered(size: int, seed: int) -> Graph:
    chance = random.Random(seed)
    graph: Graph = {}
    before: list[str] = []
    for start in range(0, size, LAYER_WIDTH):
        layer = [f"j{n}" for n in range(start, min(start + LAYER_WIDTH, size))]
        for job in layer:
            graph[job] = chance.sample(before, chance.randint(1, MOST_PARENTS)) if before else []
        before = layer
    return graph


_SIZED: dict[str, tuple[Callable[[int, int], Graph], int]] = {
    "chain": (chain, 200),
    "fan": (fan, 1000),
    "layered": (layered, 1000),
}
SHAPES = ("one", *_SIZED)


def make_shape(name: str, scale: float, seed: int) -> Shape:
    if name == "one":
        return Shape("1 job", chain(1, seed))
    build, full_size = _SIZED[name]
    size = max(2, round(full_size * scale))
    return Shape(f"{name} {size}", build(size, seed))
